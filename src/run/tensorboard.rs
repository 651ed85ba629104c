//! Scalars as TensorBoard events: protocol buffers in checksummed records.

use prost::Message;

use super::CRC;

#[derive(Message)]
struct Event {
    #[prost(double, tag = "1")]
    wall_time: f64,
    #[prost(int64, tag = "2")]
    step: i64,
    #[prost(string, optional, tag = "3")]
    file_version: Option<String>,
    #[prost(message, optional, tag = "5")]
    summary: Option<Summary>,
}

#[derive(Message)]
struct Summary {
    #[prost(message, repeated, tag = "1")]
    values: Vec<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, tag = "1")]
    tag: String,
    /// Optional so that a zero is written too: readers take a missing value for another kind of summary.
    #[prost(float, optional, tag = "2")]
    simple_value: Option<f32>,
}

/// The record that opens a file.
pub(super) fn header(wall_time: f64) -> Vec<u8> {
    record(&Event { wall_time, step: 0, file_version: Some("brain.Event:2".to_owned()), summary: None })
}

pub(super) fn scalars<'a>(
    wall_time: f64,
    step: u64,
    values: impl Iterator<Item = (&'a str, f64)>,
) -> Vec<u8> {
    let values =
        values.map(|(tag, value)| Scalar { tag: tag.to_owned(), simple_value: Some(value as f32) }).collect();
    record(&Event { wall_time, step: step as i64, file_version: None, summary: Some(Summary { values }) })
}

fn record(event: &Event) -> Vec<u8> {
    let masked = |bytes: &[u8]| CRC.checksum(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes();
    let data = event.encode_to_vec();
    let length = (data.len() as u64).to_le_bytes();
    [&length[..], &masked(&length), &data, &masked(&data)].concat()
}
