//! Opens a file or standard input, and tells its format from its first bytes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Context, Result, bail};

/// The format of a file.
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is named after its format")]
pub enum Kind {
    Png,
    Jpeg,
    Y4m,
}

/// A file or a pipe of a known format.
pub struct Input {
    /// What messages call it.
    pub name: String,
    /// What its first bytes say.
    pub kind: Kind,
    /// The number of bytes, which a pipe cannot tell.
    pub len: Option<u64>,
    /// All of it, from the first byte.
    pub bytes: Box<dyn BufRead + Send>,
}

impl Input {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let (name, file) = if path == "-" {
            ("standard input".to_owned(), io::stdin().as_fd().try_clone_to_owned().map(File::from))
        } else {
            (format!("`{}`", path.display()), File::open(path))
        };
        Self::identify(&name, file).with_context(|| format!("cannot read {name}"))
    }

    fn identify(name: &str, file: io::Result<File>) -> Result<Self> {
        let file = file?;
        let metadata = file.metadata()?;
        let mut start = Vec::new();
        (&file).take(10).read_to_end(&mut start)?;

        let kind = match start[..] {
            [0x89, b'P', b'N', b'G', ..] => Kind::Png,
            [0xff, 0xd8, ..] => Kind::Jpeg,
            _ if start.starts_with(b"YUV4MPEG2") => Kind::Y4m,
            [] => bail!("it is empty"),
            _ => bail!("it is not a PNG, JPEG or Y4M file; ffmpeg can convert it to one"),
        };
        Ok(Self {
            name: name.to_owned(),
            kind,
            len: metadata.is_file().then_some(metadata.len()),
            // A pipe cannot be rewound, so what was taken is put back in front.
            bytes: Box::new(Cursor::new(start).chain(BufReader::with_capacity(1 << 16, file))),
        })
    }
}
