//! The parts of ONNX's protocol buffers that an export uses. The tags are those of `onnx.proto`.

use prost::Message;

pub(super) const FLOAT: i32 = 1;
pub(super) const UINT8: i32 = 2;
pub(super) const INT64: i32 = 7;
pub(super) const BOOL: i32 = 9;

#[derive(Message)]
pub(super) struct Model {
    #[prost(int64, tag = 1)]
    pub(super) ir_version: i64,
    #[prost(string, tag = 2)]
    pub(super) producer_name: String,
    #[prost(string, tag = 3)]
    pub(super) producer_version: String,
    #[prost(message, optional, tag = 7)]
    pub(super) graph: Option<Graph>,
    #[prost(message, repeated, tag = 8)]
    pub(super) opset_import: Vec<OperatorSet>,
    #[prost(message, repeated, tag = 14)]
    pub(super) metadata_props: Vec<Entry>,
}

#[derive(Message)]
pub(super) struct OperatorSet {
    #[prost(int64, tag = 2)]
    pub(super) version: i64,
}

#[derive(Message)]
pub(super) struct Entry {
    #[prost(string, tag = 1)]
    pub(super) key: String,
    #[prost(string, tag = 2)]
    pub(super) value: String,
}

#[derive(Message)]
pub(super) struct Graph {
    #[prost(message, repeated, tag = 1)]
    pub(super) node: Vec<Node>,
    #[prost(string, tag = 2)]
    pub(super) name: String,
    #[prost(message, repeated, tag = 5)]
    pub(super) initializer: Vec<Tensor>,
    #[prost(message, repeated, tag = 11)]
    pub(super) input: Vec<ValueInfo>,
    #[prost(message, repeated, tag = 12)]
    pub(super) output: Vec<ValueInfo>,
}

#[derive(Message)]
pub(super) struct Node {
    #[prost(string, repeated, tag = 1)]
    pub(super) input: Vec<String>,
    #[prost(string, repeated, tag = 2)]
    pub(super) output: Vec<String>,
    #[prost(string, tag = 4)]
    pub(super) op_type: String,
    #[prost(message, repeated, tag = 5)]
    pub(super) attribute: Vec<Attribute>,
}

#[derive(Message)]
pub(super) struct Attribute {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(int64, optional, tag = 3)]
    i: Option<i64>,
    #[prost(message, optional, tag = 6)]
    g: Option<Graph>,
    #[prost(int64, repeated, packed = false, tag = 8)]
    ints: Vec<i64>,
    #[prost(int32, tag = 20)]
    kind: i32,
}

impl Attribute {
    pub(super) fn int(name: &str, value: impl Into<i64>) -> Self {
        Self { name: name.to_owned(), i: Some(value.into()), kind: 2, ..Self::default() }
    }

    pub(super) fn graph(name: &str, graph: Graph) -> Self {
        Self { name: name.to_owned(), g: Some(graph), kind: 5, ..Self::default() }
    }

    pub(super) fn ints(name: &str, values: &[usize]) -> Self {
        Self { name: name.to_owned(), ints: wide(values), kind: 7, ..Self::default() }
    }
}

pub(super) fn wide(values: &[usize]) -> Vec<i64> {
    values.iter().map(|value| *value as i64).collect()
}

#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub(super) struct Tensor {
    #[prost(int64, repeated, packed = false, tag = 1)]
    pub(super) dims: Vec<i64>,
    #[prost(int32, tag = 2)]
    pub(super) data_type: i32,
    #[prost(string, tag = 8)]
    pub(super) name: String,
    #[prost(bytes, tag = 9)]
    pub(super) raw_data: Vec<u8>,
}

#[derive(Message)]
pub(super) struct ValueInfo {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(message, optional, tag = 2)]
    kind: Option<Type>,
}

#[derive(Message)]
struct Type {
    #[prost(message, optional, tag = 1)]
    tensor_type: Option<TensorType>,
}

#[derive(Message)]
struct TensorType {
    #[prost(int32, tag = 1)]
    elem_type: i32,
    #[prost(message, optional, tag = 2)]
    shape: Option<Shape>,
}

#[derive(Message)]
struct Shape {
    #[prost(message, repeated, tag = 1)]
    dim: Vec<Dimension>,
}

#[derive(Message)]
struct Dimension {
    #[prost(int64, tag = 1)]
    dim_value: i64,
}

impl ValueInfo {
    pub(super) fn new(name: &str, elem_type: i32, shape: &[usize]) -> Self {
        let shape =
            Some(Shape { dim: wide(shape).into_iter().map(|dim_value| Dimension { dim_value }).collect() });
        Self {
            name: name.to_owned(),
            kind: Some(Type { tensor_type: Some(TensorType { elem_type, shape }) }),
        }
    }
}
