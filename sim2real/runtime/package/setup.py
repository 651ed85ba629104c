from setuptools import setup

NAME = "rcname"

setup(
    name=NAME,
    version="0.1.0",
    packages=[NAME],
    package_data={NAME: ["manifest.json", "policy.onnx", "*.safetensors", "test_vectors.bin"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", ["launch/policy.launch.xml"]),
        (f"share/{NAME}/config", ["config/parameters.yaml"]),
    ],
    entry_points={"console_scripts": [f"node = {NAME}.node:main", f"self_check = {NAME}.policy:main"]},
)
