//! Finds the weights, and the names of the classes.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use hsdk_examples::tell;
use hsdk_ops_programs::Weights;
use sha2::{Digest, Sha256};

use crate::hub;

const WEIGHTS_SHA256: &str = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612";
const IMAGENET_CLASSES: usize = 1000;

/// The list of names is empty if none can be had.
pub(crate) fn load(
    weights: Option<&Path>,
    names: Option<&Path>,
) -> Result<(Arc<Weights>, Vec<String>)> {
    let weights = match weights {
        Some(path) => read(path, Weights::parse)?,
        None => hub::fetch("timm/resnet18.a1_in1k", "model.safetensors", |file| {
            let digest = Sha256::digest(file)
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect::<Vec<_>>()
                .concat();
            ensure!(digest == WEIGHTS_SHA256, "its SHA-256 is {digest}, not {WEIGHTS_SHA256}");
            Weights::parse(file)
        })
        .context("the weights cannot be had; `--weights` takes a file")?,
    };
    let names = match names {
        Some(path) => read(path, |file| lines(file, weights.classes()))?,
        None if weights.classes() != IMAGENET_CLASSES => Vec::new(),
        // timm's model has no list, but all that were trained on ImageNet number their classes alike.
        None => hub::fetch("microsoft/resnet-50", "config.json", imagenet_names).unwrap_or_else(|error| {
            tell(format_args!("warning: the classes have only numbers, unless `--names` takes a file: {error:#}"));
            Vec::new()
        }),
    };
    Ok((weights.into(), names))
}

fn read<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let parsed = fs::read(path).map_err(Into::into).and_then(|file| parse(&file));
    parsed.with_context(|| format!("cannot read `{}`", path.display()))
}

fn lines(file: &[u8], classes: usize) -> Result<Vec<String>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(file);
    ensure!(!is_malformed, "it is not Unicode text; save it as UTF-8");
    let names: Vec<_> = text.trim().lines().map(|it| it.trim().to_owned()).collect();
    ensure!(
        names.len() == classes,
        "the weights have {classes} classes, but the number of its lines is {}",
        names.len()
    );
    Ok(names)
}

fn imagenet_names(file: &[u8]) -> Result<Vec<String>> {
    let config: serde_json::Value = serde_json::from_slice(file)?;
    let name = |class: usize| config["id2label"][class.to_string()].as_str().map(String::from);
    (0..IMAGENET_CLASSES).map(name).collect::<Option<_>>().context("it does not name each class")
}
