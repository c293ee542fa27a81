//! Fetches a file from Hugging Face once, and keeps it.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use hsdk_examples::{Staged, tell};
use indicatif::{ProgressBar, ProgressStyle};
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

const MAX_BYTES: u64 = 1 << 28;

/// What `parse` makes of the file. One that it refuses is not kept, and one that has been spoilt since is fetched again.
pub(crate) fn fetch<T>(model: &str, file: &str, parse: impl Fn(&[u8]) -> Result<T>) -> Result<T> {
    let path = cache_folder()?.join("models").join(model).join(file);
    if path.exists() {
        match fs::read(&path).map_err(Into::into).and_then(|kept| parse(&kept)) {
            Ok(parsed) => return Ok(parsed),
            Err(error) => {
                tell(format_args!("warning: `{}` is fetched again: {error:#}", path.display()));
            }
        }
    }
    let hub = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
    let url = format!("{}/{model}/resolve/main/{file}", hub.trim_end_matches('/'));
    let fetched = download(&url).and_then(|bytes| Ok((parse(&bytes)?, bytes)));
    let (parsed, bytes) = fetched.with_context(|| format!("cannot fetch {url}"))?;
    if let Err(error) = keep(&path, &bytes) {
        tell(format_args!("warning: it cannot be kept as `{}`: {error:#}", path.display()));
    }
    Ok(parsed)
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|it| !it.is_empty())
}

/// That in which hsdk keeps its kernels.
fn cache_folder() -> Result<PathBuf> {
    let named = env::var_os("HSDK_CACHE_DIR").filter(|it| !it.is_empty()).map(PathBuf::from);
    named
        .or_else(|| Some(dirs::cache_dir()?.join("hsdk")))
        .context("there is no cache folder; set HSDK_CACHE_DIR")
}

fn download(url: &str) -> Result<Vec<u8>> {
    let is_offline = variable("HF_HUB_OFFLINE")
        .is_some_and(|it| ["1", "on", "yes", "true"].contains(&&*it.to_lowercase()));
    ensure!(!is_offline, "HF_HUB_OFFLINE is set");
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    let tls = tls.unversioned_rustls_crypto_provider(Arc::new(rustls_graviola::default_provider()));
    let [soon, in_a_while] = [10, 60].map(|it| Some(Duration::from_secs(it)));
    let config = Agent::config_builder().tls_config(tls.build());
    let agent = config
        .timeout_resolve(soon)
        .timeout_connect(soon)
        .timeout_per_read(in_a_while)
        .build()
        .new_agent();

    let mut body = agent.get(url).call()?.into_body();
    tell(format_args!("fetching {url}"));
    let bar = body.content_length().map_or_else(ProgressBar::no_length, ProgressBar::new);
    bar.set_style(ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?);
    let mut bytes = Vec::new();
    bar.wrap_read(body.with_config().limit(MAX_BYTES).reader()).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn keep(path: &Path, bytes: &[u8]) -> Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    let (mut file, staged) = Staged::open(path)?;
    file.write_all(bytes)?;
    Ok(staged.iter().try_for_each(Staged::commit)?)
}
