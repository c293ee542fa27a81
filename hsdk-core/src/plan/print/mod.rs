//! A plan as tables, JSON and pictures.

mod dot;
mod drawing;
mod json;
mod mermaid;
mod tables;
