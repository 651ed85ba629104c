//! A road's `<planView>`.

use rollcage_scene::xml::Element;
use rollcage_scene::{Error, Origin};

use super::values::{choice, cubic, nested, number, within};
use crate::curve::{Flat, Parametric, Piece, Place, Shape};
use crate::network::Records;

/// The longest road, in m.
pub(super) const LONGEST: f64 = 1e6;
/// The range of x and y, in m, which holds any projection of the Earth.
const COORDINATES: [f64; 2] = [-1e8, 1e8];
/// The most that a spiral's length times its greatest curvature may be, in rad.
const MOST_TURN: f64 = 50.0;

pub(super) fn read(road: &Element, origin: &Origin) -> Result<Records<Piece>, Error> {
    let (mut pieces, mut end) = (Vec::new(), 0.0);
    for geometry in nested(road, "planView", "geometry") {
        let s = if geometry.get("s").is_some() { within(geometry, "s", [-1.0, LONGEST])? } else { end };
        let position = Flat::new(within(geometry, "x", COORDINATES)?, within(geometry, "y", COORDINATES)?);
        let start = Place { position, heading: number(geometry, "hdg")? };
        let length = within(geometry, "length", [0.0, LONGEST])?;
        pieces.push((s, Piece { start, length, shape: shape(geometry, length)? }));
        end = s + length;
    }
    if pieces.is_empty() {
        return Err(origin.error("it has no <geometry> in a <planView>"));
    }
    Ok(pieces.into_iter().collect())
}

fn shape(geometry: &Element, length: f64) -> Result<Shape, Error> {
    for element in &geometry.children {
        let curve = match &*element.tag {
            "line" => return Ok(Shape::Arc(0.0)),
            "arc" => return Ok(Shape::Arc(number(element, "curvature")?)),
            "spiral" => {
                let ends = [number(element, "curvStart")?, number(element, "curvEnd")?];
                if ends.iter().any(|curvature| curvature.abs() * length > MOST_TURN) {
                    let message = format!("its curvature times its length is over {MOST_TURN} rad");
                    return Err(element.origin.error(message).help("a curvature is one over a radius in m"));
                }
                return Ok(Shape::Spiral(ends));
            }
            "poly3" => Parametric::graph(cubic(element, "")?, length),
            "paramPoly3" => {
                let end = choice(element, "pRange", &[("normalized", 1.0), ("arcLength", length)])?;
                Parametric::new([cubic(element, "U")?, cubic(element, "V")?], end.unwrap_or(1.0))
            }
            _ => continue,
        };
        if curve.length() > 2.0 * length + 1.0 {
            let message =
                format!("the curve is {:.3e} m long, and its <geometry> {length:.3} m", curve.length());
            return Err(element
                .origin
                .error(message)
                .help("check its coefficients, and `pRange` if it has one"));
        }
        return Ok(Shape::Cubic(curve.into()));
    }
    Err(geometry.origin.error("it holds none of <line>, <arc>, <spiral>, <poly3> and <paramPoly3>"))
}
