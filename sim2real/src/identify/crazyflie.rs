//! The binary log of a Crazyflie's micro-SD deck.

use std::collections::HashMap;

use crc::{CRC_32_ISO_HDLC, Crc};

use super::log::{Channels, Read};

pub(super) const MAGIC: u8 = 0xBC;

struct Bytes<'a>(&'a [u8]);

impl Bytes<'_> {
    fn take<const N: usize>(&mut self) -> Read<[u8; N]> {
        let (taken, rest) = self.0.split_first_chunk().ok_or("it ends within a record")?;
        self.0 = rest;
        Ok(*taken)
    }

    fn count(&mut self) -> Read<u16> {
        self.take().map(u16::from_le_bytes)
    }

    fn text(&mut self) -> Read<String> {
        let end = self.0.iter().position(|byte| *byte == 0).ok_or("it ends within its header")?;
        let text = String::from_utf8_lossy(&self.0[..end]).into_owned();
        self.0 = &self.0[end + 1..];
        Ok(text)
    }

    /// A variable's type is a letter of Python's `struct`.
    fn value(&mut self, kind: &str) -> Read<f64> {
        Ok(match kind {
            "B" => u8::from_le_bytes(self.take()?).into(),
            "b" => i8::from_le_bytes(self.take()?).into(),
            "H" => u16::from_le_bytes(self.take()?).into(),
            "h" => i16::from_le_bytes(self.take()?).into(),
            "I" => u32::from_le_bytes(self.take()?).into(),
            "i" => i32::from_le_bytes(self.take()?).into(),
            "f" => f32::from_le_bytes(self.take()?).into(),
            other => return Err(format!("it has a variable of the unknown type `{other}`")),
        })
    }
}

pub(super) fn read(bytes: &[u8]) -> Read<Channels> {
    let is_whole = |(content, sum): &(&[u8], &[u8; 4])| {
        Crc::<u32>::new(&CRC_32_ISO_HDLC).checksum(content) == u32::from_le_bytes(**sum)
    };
    let (content, _) = bytes
        .split_last_chunk()
        .filter(is_whole)
        .ok_or("it is cut off or damaged: its checksum does not match")?;
    let mut bytes = Bytes(content);
    let (_magic, version) = (bytes.take::<1>()?, bytes.count()?);
    if !(1..=2).contains(&version) {
        return Err(format!(
            "it has version {version} of the Crazyflie's format, and only 1 and 2 are known"
        ));
    }

    let (mut channels, mut events) = (Channels::new(), HashMap::new());
    for _ in 0..bytes.count()? {
        let (id, event, mut variables) = (bytes.count()?, bytes.text()?, Vec::new());
        for _ in 0..bytes.count()? {
            let text = bytes.text()?;
            let (name, kind) = text
                .strip_suffix(')')
                .and_then(|text| text.rsplit_once('('))
                .ok_or(format!("the variable `{text}` has no type"))?;
            // Of a variable that several events log, the first event's samples are used.
            let name = if channels.contains_key(name) { format!("{event}.{name}") } else { name.to_owned() };
            variables.push((channels.insert_full(name, Default::default()).0, kind.to_owned()));
        }
        events.insert(id, variables);
    }
    while !bytes.0.is_empty() {
        let id = bytes.count()?;
        let variables =
            events.get(&id).ok_or_else(|| format!("it has a record of the unknown event {id}"))?;
        let time = if version == 1 {
            1e-3 * bytes.value("I")?
        } else {
            1e-6 * u64::from_le_bytes(bytes.take()?) as f64
        };
        for (channel, kind) in variables {
            if channels[*channel].times.last().is_some_and(|last| time < *last) {
                return Err(format!("its time goes back at {time:.3} s"));
            }
            channels[*channel].push(time, bytes.value(kind)?);
        }
    }
    Ok(channels)
}
