//! STL, binary and ASCII.

use super::Error;
use super::builder::{self, Builder};
use crate::model::Vector;

const HEADER: usize = 84;
const RECORD: usize = 50;

pub(super) fn read(bytes: &[u8], builder: &mut Builder) -> Result<(), Error> {
    let count = bytes.get(HEADER - 4..).and_then(<[u8]>::first_chunk).map(|count| u32::from_le_bytes(*count));
    let room = bytes.len().saturating_sub(HEADER) / RECORD;

    // Many binary files begin with "solid" too, but text has no zero bytes.
    let start = builder::text(&bytes[..bytes.len().min(512)]);
    let says_solid = start.trim_start().get(..5).is_some_and(|word| word.eq_ignore_ascii_case("solid"));
    if says_solid && !start.contains('\0') && count.is_none_or(|count| count as usize != room) {
        return ascii(&builder::text(bytes), builder);
    }

    let count = count.ok_or_else(|| Error::new("it is too short to be an STL file; export it again"))?;
    if count as usize != room {
        return Err(Error(format!(
            "its header claims {count} triangles, but it has room for {room}: it is cut off, corrupt or not an \
             STL file; export it again"
        )));
    }
    builder::check_count(room, "triangles")?;
    for record in bytes[HEADER..].as_chunks::<RECORD>().0 {
        let values = record.as_chunks::<4>().0;
        let mut corner = |first: usize| {
            builder.vertex(Vector::from_fn(|axis, _| f32::from_le_bytes(values[first + axis]).into()))
        };
        let corners = [corner(3)?, corner(6)?, corner(9)?];
        builder.polygon(&corners, &[])?;
    }
    Ok(())
}

fn ascii(text: &str, builder: &mut Builder) -> Result<(), Error> {
    let (mut corners, mut ended) = (Vec::new(), false);
    let mut read_line = |line: &str| {
        let mut words = line.split_ascii_whitespace();
        while let Some(word) = words.next() {
            let is = |keyword: &str| word.eq_ignore_ascii_case(keyword);
            if is("vertex") {
                corners.push(builder.vertex(builder::point(&mut words)?)?);
                ended = false;
            } else if is("endloop") {
                if corners.len() < 3 {
                    return Err(Error::new("a facet needs three vertices"));
                }
                builder.polygon(&corners, &[])?;
                corners.clear();
            } else if is("solid") || is("endsolid") || is("end") {
                // The rest of the line is a name.
                ended = !is("solid") && corners.is_empty();
                break;
            }
        }
        Ok(())
    };
    for (number, line) in builder::lines(text) {
        read_line(line).map_err(|error| error.on_line(number))?;
    }
    if !ended {
        return Err(Error::new("it is cut off before `endsolid`; export it again"));
    }
    Ok(())
}
