//! Plain values as CBOR, and their types in words.

use std::any::type_name;

use hsdk_core::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_reflection::{ContainerFormat, Format, Named, Tracer, TracerConfig, VariantFormat};

use super::header::MAX_TEXT;
use super::hello::{Carried, printable};

/// The most bytes of one value.
pub(crate) const MAX_VALUE: usize = 16 << 20;

/// What can be sent to another process as a plain value.
pub trait Value: Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<P: Serialize + DeserializeOwned + Send + Sync + 'static> Value for P {}

pub(crate) fn encode<P: Value>(value: &P) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ciborium::into_writer(value, &mut bytes)?;
    if bytes.len() > MAX_VALUE {
        return Err(format!(
            "the value takes {} bytes, more than {MAX_VALUE}; send it as a tensor",
            bytes.len()
        )
        .into());
    }
    Ok(bytes)
}

pub(crate) fn decode<P: Value>(mut bytes: &[u8]) -> Result<P, String> {
    let fault = |why: String| {
        format!("something that is no `{}`: {}", without_paths(type_name::<P>()), printable(&why))
    };
    let value = ciborium::from_reader(&mut bytes).map_err(|it| fault(it.to_string()))?;
    if bytes.is_empty() { Ok(value) } else { Err(fault("it goes on behind its end".into())) }
}

impl Carried {
    pub(crate) fn values<P: Value>() -> Self {
        let mut tracer = Tracer::new(TracerConfig::default().is_human_readable(false));
        // One that checks its fields, or has no fixed form, cannot be traced. Each value is checked all the same.
        let structure = tracer.trace_simple_type::<P>().ok().map(|_| {
            let types =
                tracer.registry_unchecked().into_iter().map(|(name, it)| name + &container(&it));
            shortened(types.collect::<Vec<_>>().join("; "))
        });
        Self { name: shortened(without_paths(type_name::<P>())), structure }
    }
}

/// With a checksum in the place of what a hello has no room for.
fn shortened(text: String) -> String {
    let (kept, rest) = text.split_at(text.floor_char_boundary(MAX_TEXT / 4));
    if rest.is_empty() {
        return text;
    }
    format!("{kept}.. {:08x}", crc32fast::hash(rest.as_bytes()))
}

/// Two programs seldom have a type in the same module.
fn without_paths(name: &str) -> String {
    let words = name.split_inclusive(|it: char| !(it.is_alphanumeric() || it == '_' || it == ':'));
    words.map(|word| word.rsplit_once("::").map_or(word, |it| it.1)).collect()
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn tuple(formats: &[Format]) -> String {
    format!("({})", list(formats.iter().map(format)))
}

/// Their order does not matter to CBOR.
fn braced(items: impl Iterator<Item = String>) -> String {
    let mut items: Vec<_> = items.collect();
    items.sort_unstable();
    format!(" {{ {} }}", items.join(", "))
}

fn fields(fields: &[Named<Format>]) -> String {
    braced(fields.iter().map(|it| format!("{}: {}", it.name, format(&it.value))))
}

fn container(container: &ContainerFormat) -> String {
    let variant = |Named { name, value }: &Named<VariantFormat>| match value {
        VariantFormat::Unit | VariantFormat::Variable(_) => name.clone(),
        VariantFormat::NewType(it) => format!("{name}({})", format(it)),
        VariantFormat::Tuple(it) => format!("{name}{}", tuple(it)),
        VariantFormat::Struct(it) => format!("{name}{}", fields(it)),
    };
    match container {
        ContainerFormat::UnitStruct => String::new(),
        ContainerFormat::NewTypeStruct(it) => format!("({})", format(it)),
        ContainerFormat::TupleStruct(it) => tuple(it),
        ContainerFormat::Struct(it) => fields(it),
        ContainerFormat::Enum(variants) => braced(variants.values().map(variant)),
    }
}

fn format(it: &Format) -> String {
    match it {
        Format::Variable(known) => known.borrow().as_ref().map_or("_".into(), format),
        Format::TypeName(name) => name.clone(),
        Format::Option(it) => format!("Option<{}>", format(it)),
        Format::Seq(it) => format!("[{}]", format(it)),
        Format::Map { key, value } => format!("Map<{}, {}>", format(key), format(value)),
        Format::Tuple(formats) => tuple(formats),
        Format::TupleArray { content, size } => format!("[{}; {size}]", format(content)),
        primitive => format!("{primitive:?}").to_lowercase(),
    }
}
