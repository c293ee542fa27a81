//! Divides one device's SMs among the partitions that ask for some, and all the rest.

use std::ops::Range;

use crate::base::{Capability, Code, Error};

pub(super) struct Request<'a> {
    pub(super) partition: &'a str,
    pub(super) sms: u32,
}

/// For each request in turn, and then for the residual context if other partitions need one, its
/// units of the device's one split.
pub(super) fn split(
    capability: &Capability,
    requests: &[Request<'_>],
    others: &[&str],
) -> Result<Vec<Range<u32>>, Error> {
    let (quantum, units) = (capability.quantum(), capability.units);
    let offered = u64::from(quantum) * u64::from(units);
    if offered == 0 || offered > capability.total_sms.into() {
        let message = format!("it cannot be split into Green Contexts: {capability}");
        return Err(Error::new(Code::NoGreenContexts, message));
    }

    let misfits = requests.iter().filter(|it| it.sms == 0 || !it.sms.is_multiple_of(quantum));
    let misfits = misfits.map(|Request { partition, sms }| {
        let sizes = sizes(quantum, units - u32::from(!others.is_empty() && units > 1));
        let fault = format!("asks for {sms} SMs, which is not a positive multiple of {quantum}");
        Error::new(Code::BadSmCount, format!("partition `{partition}` {fault}; {sizes} would work"))
    });
    Error::refuse_if_any(misfits.collect())?;

    let asked: u64 = requests.iter().map(|request| u64::from(request.sms)).sum();
    let names = |names: &[&str]| format!("`{}`", names.join("`, `"));
    let askers = names(&requests.iter().map(|request| request.partition).collect::<Vec<_>>());
    if asked > offered {
        let message = format!("{asked} SMs are asked for by {askers}, but it offers {offered}");
        return Err(Error::new(Code::NotEnoughSms, message));
    }
    if asked == offered && !others.is_empty() {
        let message = format!(
            "all {offered} SMs that it offers go to {askers}, which leaves none for {}; ask for \
            fewer, or bind what does no GPU work with `no_gpu()`",
            names(others)
        );
        return Err(Error::new(Code::NotEnoughSms, message));
    }

    let mut next = 0;
    let mut grants = Vec::new();
    for request in requests {
        grants.push(next..next + request.sms / quantum);
        next += request.sms / quantum;
    }
    grants.extend((!others.is_empty()).then_some(next..units));
    Ok(grants)
}

fn sizes(quantum: u32, most_units: u32) -> String {
    let size = |units: u32| (units * quantum).to_string();
    match most_units {
        ..=4 => (1..=most_units).map(size).collect::<Vec<_>>().join(" or "),
        _ => format!("{}, {}, {} and so on up to {}", size(1), size(2), size(3), size(most_units)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grants_are_exact_and_disjoint_or_refused_for_the_right_reason() {
        let (rng, mut outcomes) = (&mut fastrand::Rng::with_seed(1), [0; 3]);
        for _ in 0..20_000 {
            let (minimum, alignment, units) = (rng.u32(1..=12), rng.u32(1..=12), rng.u32(1..20));
            let quantum = (1..=144).find(|n| n % minimum == 0 && n % alignment == 0).unwrap();
            let capability =
                Capability::new(quantum * units + rng.u32(..30), minimum, alignment, units);
            assert_eq!(capability.quantum(), quantum);

            let others = &["other"][..rng.usize(..=1)];
            let requests = (0..rng.usize(1..=4)).map(|_| match rng.u8(..20) {
                0 => rng.u32(..),
                1 => rng.u32(..3 * quantum),
                _ => quantum * rng.u32(1..6),
            });
            let requests: Vec<_> =
                requests.map(|sms| Request { partition: "asker", sms }).collect();
            let asked: u64 = requests.iter().map(|it| u64::from(it.sms / quantum)).sum();

            let outcome = split(&capability, &requests, others).map_err(|error| error.code());
            if requests.iter().any(|it| it.sms == 0 || it.sms % quantum != 0) {
                assert_eq!(outcome, Err(Code::BadSmCount));
                outcomes[0] += 1;
            } else if asked + others.len() as u64 > units.into() {
                assert_eq!(outcome, Err(Code::NotEnoughSms));
                outcomes[1] += 1;
            } else {
                let grants = outcome.unwrap();
                assert_eq!(grants.len(), requests.len() + others.len());
                assert!(
                    requests
                        .iter()
                        .zip(&grants)
                        .all(|(it, grant)| it.sms == quantum * (grant.end - grant.start))
                );
                let owners = |unit| grants.iter().filter(|grant| grant.contains(&unit)).count();
                assert!((0..units).all(|unit| (others.len()..=1).contains(&owners(unit))));
                assert!(grants.iter().all(|grant| !grant.is_empty() && grant.end <= units));
                outcomes[2] += 1;
            }
        }
        assert!(outcomes.iter().all(|&count| count > 1000), "{outcomes:?}");
    }

    #[test]
    fn a_record_that_makes_no_sense_is_refused() {
        for [total, minimum, alignment, units] in
            [[8, 0, 0, 1], [8, 8, 0, 1], [8, 8, 8, 0], [8, 8, 8, 2], [!0, !0, 7, !0]]
        {
            let record = Capability::new(total, minimum, alignment, units);
            let refused = split(&record, &[Request { partition: "asker", sms: 8 }], &[]);
            assert_eq!(refused.unwrap_err().code(), Code::NoGreenContexts);
        }
    }
}
