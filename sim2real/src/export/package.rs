//! The ROS 2 package around an ONNX export. Only the package's name, which is plain, goes into its code.

use std::collections::BTreeSet;

use crate::ros::Wiring;

macro_rules! runtime {
    ($($folder:literal $path:literal),* $(,)?) => {
        [$(($path, include_str!(concat!("../../runtime/", $folder, $path)))),*]
    };
}

const MODULES: [(&str, &str); 7] = runtime![
    "rollcage_policy/" "__init__.py",
    "rollcage_policy/" "frames.py",
    "rollcage_policy/" "images.py",
    "rollcage_policy/" "node.py",
    "rollcage_policy/" "pilot.py",
    "rollcage_policy/" "readers.py",
    "rollcage_policy/" "writers.py",
];

const TEMPLATES: [(&str, &str); 5] = runtime![
    "package/" "package.xml",
    "package/" "setup.py",
    "package/" "setup.cfg",
    "package/" "launch/policy.launch.xml",
    "package/" "config/parameters.yaml",
];

/// The ONNX export's files move into the package's Python module.
pub(super) fn around(name: &str, wiring: &Wiring, export: Vec<(String, Vec<u8>)>) -> Vec<(String, Vec<u8>)> {
    let read = wiring.readers.iter().map(|reader| reader.message.type_name()[0]);
    let written = wiring.writers.iter().map(|writer| writer.message.type_name()[0]);
    let packages: BTreeSet<&str> = read
        .chain(written)
        .chain(["rclpy", "rcl_interfaces", "rosgraph_msgs", "std_msgs", "std_srvs"])
        .collect();
    let needs: String =
        packages.into_iter().map(|package| format!("  <exec_depend>{package}</exec_depend>\n")).collect();

    let modules = MODULES.map(|(path, text)| (path.to_owned(), text.into()));
    let inner = export.into_iter().chain(modules).map(|(path, content)| (format!("{name}/{path}"), content));
    let outer = TEMPLATES.map(|(path, text)| {
        let text =
            text.replace("@NEEDS@", &needs).replace("@SAFE_MODE@", wiring.safe_mode).replace("rcname", name);
        (path.to_owned(), text.into_bytes())
    });
    inner.chain(outer).chain([(format!("resource/{name}"), Vec::new())]).collect()
}
