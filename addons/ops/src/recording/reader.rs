//! Reads a recording's messages in turn, and tells one that was cut off from one that is damaged.

use std::fs::File;
use std::io::{BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use hsdk_core::{Failure, Result};
use mcap::records::{MessageHeader, op};
use mcap::sans_io::{LinearReadEvent, LinearReader, LinearReaderOptions};
use mcap::{MAGIC, records};

use super::format::{Description, Header};
use crate::checks::require;

/// No record before the messages has more.
const MAX_OTHER_BYTES: usize = 1 << 12;
/// What MCAP puts before the data of a message: its channel, its sequence and two times.
const MESSAGE_HEADER_BYTES: usize = 22;

pub(super) struct Reader {
    records: Records,
    pub(super) description: Description,
    /// How many messages have been read.
    count: u64,
}

impl Reader {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let mut records = Records::open(path)?;
        let mut next = |expected: u8| {
            let parse = |opcode, body: &[u8]| {
                require(
                    opcode == expected,
                    "it is an MCAP file, but `Record` has not written it, or it is damaged",
                )?;
                Ok(mcap::parse_record(opcode, body).map_err(damaged)?.into_owned())
            };
            records
                .next(MAX_OTHER_BYTES, parse)?
                .ok_or_else(|| Failure::msg("it ends before it says what it holds"))
        };
        let (_, records::Record::Channel(channel)) = (next(op::HEADER)?, next(op::CHANNEL)?) else {
            unreachable!("its opcode is that of a channel");
        };
        Ok(Self { description: Description::of(&channel)?, records, count: 0 })
    }

    /// Whether its writer has closed it.
    pub(super) fn is_complete(&self) -> bool {
        self.records.is_complete
    }

    /// Hands the next tensor's elements to `take`. `None` at the end, behind which it must not be asked again.
    pub(super) fn next(&mut self, take: impl FnOnce(&[u8])) -> Result<Option<Header>> {
        let Self { records, description, count } = self;
        let header = records.next(
            description.max_bytes().saturating_add(MESSAGE_HEADER_BYTES),
            |opcode, body| {
                if opcode == op::DATA_END {
                    return Ok(None);
                }
                require(
                    opcode == op::MESSAGE,
                    format_args!("it is damaged: a record of kind {opcode} stands in its place"),
                )?;
                let records::Record::Message {
                    header: MessageHeader { sequence, log_time, .. },
                    data,
                } = mcap::parse_record(opcode, body).map_err(damaged)?
                else {
                    unreachable!("its opcode is that of a message");
                };
                require(
                    sequence == *count as u32,
                    format_args!("it is damaged: number {sequence} stands in its place"),
                )?;
                let (header, elements) = description.decode(log_time, &data).map_err(damaged)?;
                take(elements);
                Ok(Some(header))
            },
        );
        let header =
            header.map_err(|error| Failure::msg(format_args!("message {count}: {error}")))?;
        *count += 1;
        Ok(header.flatten())
    }
}

fn damaged(cause: impl std::fmt::Display) -> Failure {
    Failure::msg(format_args!("it is damaged: {cause}"))
}

/// The records of an MCAP file.
struct Records {
    file: BufReader<File>,
    unread: u64,
    is_complete: bool,
    parser: LinearReader,
}

impl Records {
    fn open(path: &Path) -> Result<Self> {
        // Opening a FIFO would wait for its writer.
        require(path.metadata()?.is_file(), "it is not a regular file")?;
        let file = File::open(path)?;
        let len = file.metadata()?.len();
        let has_magic_at = |place: u64| -> Result<bool> {
            let mut found = [0; MAGIC.len()];
            file.read_exact_at(&mut found, place)?;
            Ok(found == *MAGIC)
        };
        let last = len.checked_sub(MAGIC.len() as u64).ok_or("it is too short for an MCAP file")?;
        require(has_magic_at(0)?, "it is not an MCAP file")?;
        let is_complete = last > 0 && has_magic_at(last)?;
        // The real limit is not known yet. This one keeps the parser's sums from overflowing.
        let options = LinearReaderOptions::default().with_record_length_limit(usize::MAX / 2);
        let options = options.with_emit_chunks(true).with_validate_data_section_crc(true);
        Ok(Self {
            file: BufReader::new(file),
            unread: len,
            is_complete,
            parser: LinearReader::new_with_options(options),
        })
    }

    /// Lets `parse` see the next record, which may have so many bytes. `None` where an unfinished file ends.
    fn next<T>(
        &mut self,
        most: usize,
        parse: impl FnOnce(u8, &[u8]) -> Result<T>,
    ) -> Result<Option<T>> {
        while let Some(event) = self.parser.next_event() {
            let needed = match event.map_err(damaged)? {
                LinearReadEvent::Record { opcode, data } => return parse(opcode, data).map(Some),
                LinearReadEvent::ReadRequest(needed) => needed,
            };
            require(
                needed <= most,
                format_args!(
                    "it is oversized: a record claims {needed} bytes, but {most} are the limit"
                ),
            )?;
            let Some(unread) = self.unread.checked_sub(needed as u64) else { break };
            self.file.read_exact(self.parser.insert(needed))?;
            self.parser.notify_read(needed);
            self.unread = unread;
        }
        require(!self.is_complete, "it is damaged: a record reaches beyond the end of the file")
            .map(|()| None)
    }
}
