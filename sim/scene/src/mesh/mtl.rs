//! The materials of an OBJ file.

use std::path::PathBuf;

use indexmap::IndexSet;

use super::{Error, Folder, builder};
use crate::scene::Material;

/// The options of a map, and the most values that each takes.
const OPTIONS: [(&str, usize); 13] = [
    ("-blendu", 1),
    ("-blendv", 1),
    ("-bm", 1),
    ("-boost", 1),
    ("-cc", 1),
    ("-clamp", 1),
    ("-colorspace", 1),
    ("-imfchan", 1),
    ("-texres", 1),
    ("-mm", 2),
    ("-o", 3),
    ("-s", 3),
    ("-t", 3),
];

/// A material, and the scale and offset of its texture.
pub(super) type Entry = (Material, [[f64; 2]; 2]);

/// The material files that an OBJ file names. A `mtllib` has one whose name may hold spaces, or else several.
pub(super) fn libraries(text: &str, folder: &Folder) -> IndexSet<PathBuf> {
    let files = |line: &str| {
        let names = line.split_once('#').map_or(line, |(names, _)| names);
        let whole = folder.locate(names);
        let each: Vec<PathBuf> = names.split_ascii_whitespace().map(|name| folder.locate(name)).collect();
        let is_one = folder.source.has(&whole) || !each.iter().any(|path| folder.source.has(path));
        if is_one { vec![whole] } else { each }
    };
    builder::lines(text)
        .filter_map(|(_, line)| line.trim_start().strip_prefix("mtllib"))
        .flat_map(files)
        .collect()
}

/// Those, and their textures.
pub(super) fn references(text: &str, folder: &Folder) -> Vec<PathBuf> {
    let mut named: Vec<PathBuf> = libraries(text, folder).into_iter().collect();
    for path in named.clone() {
        for (material, _) in read(&Folder { path: &path, ..*folder }).unwrap_or_default() {
            named.extend(material.textures().flat_map(|texture| texture.paths()).cloned());
        }
    }
    named
}

pub(super) fn read(file: &Folder) -> Result<Vec<Entry>, Error> {
    let fault =
        |cause: &dyn std::fmt::Display| Error(format!("its materials {}: {cause}", file.path.display()));
    let bytes = file.source.read(file.path).map_err(|error| fault(&error.message))?;
    let text = crate::files::decode(&bytes).ok_or_else(|| fault(&"it is not a text file"))?;
    let mut entries: Vec<Entry> = Vec::new();
    for (number, line) in builder::lines(&text) {
        let line = line.split_once('#').map_or(line, |(line, _)| line).trim();
        let (keyword, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        match (keyword.to_lowercase().as_str(), entries.last_mut()) {
            ("newmtl", _) => {
                entries.push((Material::new(rest.trim(), [0.8, 0.8, 0.8, 1.0]), [[1.0; 2], [0.0; 2]]))
            }
            (keyword, Some(entry)) => {
                statement(entry, keyword, rest.trim(), file)
                    .map_err(|error| fault(&error.on_line(number)))?;
            }
            _ => {}
        }
    }
    for (material, _) in &mut entries {
        // Exporters write any colour beside a texture, even black.
        if material.texture.is_some() {
            material.plain.color = [1.0; 3];
        }
        // And they write an opacity of zero for none.
        if material.plain.opacity == 0.0 {
            material.plain.opacity = 1.0;
        }
    }
    Ok(entries)
}

fn statement((material, placing): &mut Entry, keyword: &str, rest: &str, file: &Folder) -> Result<(), Error> {
    let numbers = || rest.split_ascii_whitespace().filter(|word| *word != "-halo").map(builder::number);
    let number = || numbers().next().unwrap_or_else(|| Err(Error(format!("`{keyword}` needs a number"))));
    let share = || number().map(Material::share);
    let color = || match *numbers().collect::<Result<Vec<_>, _>>()? {
        [grey] => Ok(Material::new("", [grey; 4]).plain.color),
        [red, green, blue, ..] => Ok(Material::new("", [red, green, blue, 1.0]).plain.color),
        _ => Err(Error(format!("`{keyword}` needs red, green and blue"))),
    };
    match keyword {
        "kd" => material.plain.color = color()?,
        "ke" => material.plain.emission = color()?,
        "ks" => material.plain.specular = share()?,
        "ns" => material.set_shininess(number()?),
        "pr" => material.plain.roughness = share()?,
        "pm" => material.plain.metallic = share()?,
        "d" => material.plain.opacity = share()?,
        "tr" => material.plain.opacity = 1.0 - share()?,
        "map_kd" if !rest.is_empty() => material.texture = Some(file.texture(map(rest, placing))),
        "map_ke" if !rest.is_empty() => {
            material.emission_texture = Some(file.texture(map(rest, &mut Default::default())));
        }
        _ => {}
    }
    Ok(())
}

/// The file's name, which follows the options. Those for the scale and the offset are kept.
fn map<'a>(mut rest: &'a str, placing: &mut [[f64; 2]; 2]) -> &'a str {
    let split =
        |text: &'a str| text.split_once(char::is_whitespace).map(|(word, rest)| (word, rest.trim_start()));
    while let Some((option, values)) = split(rest)
        && let Some((_, most)) = OPTIONS.iter().find(|(name, _)| *name == option)
    {
        let mut kept =
            ["-s", "-o"].iter().zip(&mut *placing).filter(|(name, _)| **name == option).flat_map(|it| it.1);
        rest = values;
        for count in 0..*most {
            let Some((word, after)) = split(rest) else { break };
            match (word.parse(), kept.next()) {
                (Ok(value), Some(slot)) => *slot = value,
                (Err(_), _) if count > 0 => break,
                _ => {}
            }
            rest = after;
        }
    }
    rest
}
