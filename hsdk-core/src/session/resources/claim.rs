//! Lets only one session of the process split a device, since two splits could overlap.

use std::sync::Mutex;

use crate::base::{Code, Error, lock};
use crate::plan::{Options, SplitDevice};

/// By UUID.
static CLAIMED: Mutex<Vec<Option<String>>> = Mutex::new(Vec::new());

pub(crate) struct DeviceClaim(Option<String>);

impl DeviceClaim {
    /// Also refuses a device that is not what the plan was compiled for.
    pub(crate) fn new(options: &Options, device: &SplitDevice) -> Result<Self, Error> {
        let (planned, found) = (&device.capability, options.query(device.ordinal)?);
        if !planned.describes(&found) {
            let message =
                format!("the plan is for {planned}, but this is {found}; compile it again");
            return Err(Error::new(Code::DeviceChanged, message));
        }
        let mut claimed = lock(&CLAIMED);
        if claimed.contains(&found.uuid) {
            let message =
                "another session of this process has Green Contexts on it; end that first";
            return Err(Error::new(Code::DeviceClaimed, message));
        }
        claimed.push(found.uuid.clone());
        Ok(Self(found.uuid))
    }
}

impl Drop for DeviceClaim {
    fn drop(&mut self) {
        lock(&CLAIMED).retain(|uuid| *uuid != self.0);
    }
}
