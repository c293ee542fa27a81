//! Plain values as CBOR, and their types in words.

use std::any::type_name;

use hsdk_core::{Code, Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_reflection::{
    ContainerFormat, Format, Named, Registry, Samples, Tracer, TracerConfig, VariantFormat,
};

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
    let Whole(value) = ciborium::from_reader(&mut bytes).map_err(|it| fault(it.to_string()))?;
    if bytes.is_empty() { Ok(value) } else { Err(fault("it goes on behind its end".into())) }
}

/// A value of which no field has been passed over.
struct Whole<P>(P);

impl<'de, P: Deserialize<'de>> Deserialize<'de> for Whole<P> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut unknown = None;
        let value = serde_ignored::deserialize(deserializer, |field| {
            _ = unknown.get_or_insert_with(|| field.to_string());
        })?;
        unknown.map_or(Ok(Self(value)), |it| {
            Err(serde::de::Error::custom(format_args!("it has the field `{it}` too")))
        })
    }
}

impl Carried {
    pub(crate) fn values<P: Value>() -> Result<Self, Error> {
        let (name, traced) = (without_paths(type_name::<P>()), trace::<P>());
        let structure = traced.as_ref().map(|(_, types)| {
            types
                .iter()
                .map(|(name, it)| format!("{name}{}", container(it)))
                .collect::<Vec<_>>()
                .join("; ")
        });
        let whole =
            traced.iter().map(|it| format(&it.0)).chain(structure.clone()).collect::<String>();
        if whole.contains("Option<Option<") || whole.contains("Option<unit>") {
            let fault = format!(
                "`{name}` has an `Option` of an `Option` or of `()`, which would arrive as `None`; use an enum"
            );
            return Err(Error::new(Code::Unsupported, fault));
        }
        // The tracer numbers a variant from the top until it has seen all of it.
        let is_whole = |it: &ContainerFormat| !matches!(it, ContainerFormat::Enum(variants) if variants.keys().any(|&it| it > u32::MAX / 2));
        let structure = structure.filter(|_| traced.is_some_and(|it| it.1.values().all(is_whole)));
        Ok(Self { name: shortened(name), structure: structure.map(shortened) })
    }
}

/// `None` for a type that checks its fields, or has no fixed form. Each pass shows one more variant of the enums that it comes by.
fn trace<P: Value>() -> Option<(Format, Registry)> {
    let (mut known, samples) = (Vec::<String>::new(), Samples::new());
    loop {
        let mut tracer = Tracer::new(TracerConfig::default().is_human_readable(false));
        let (format, _) = tracer.trace_type_once::<P>(&samples).ok()?;
        for _ in 0..10_000 {
            if known.iter().filter_map(|it| tracer.check_incomplete_enum(it)).count() == 0 {
                break;
            }
            tracer.trace_type_once::<P>(&samples).ok()?;
        }
        let types = tracer.registry_unchecked();
        let new: Vec<_> = types.keys().filter(|it| !known.contains(it)).cloned().collect();
        if new.is_empty() {
            return Some((format, types));
        }
        known.extend(new);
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
