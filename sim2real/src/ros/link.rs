//! The bridge's node, on DDS.

use std::net::Ipv4Addr;

use ros2_client::dds::rustdds::DomainParticipantBuilder;
use ros2_client::qos::{Durability, History};
use ros2_client::{
    Context, MessageTypeName, Name, Node, NodeName, NodeOptions, Publisher, QosProfile, Subscription,
};
use serde::Serialize;

use super::sensors::{Sender, Sink};
use crate::{Error, Result};

/// Where the bridge can be found.
#[derive(Clone, Debug)]
pub struct Network {
    /// ROS's domain.
    pub domain: u16,
    /// Whether other machines can find it too.
    pub is_open: bool,
    /// What its topics' names start with, such as `/` or `/robot`.
    pub namespace: String,
}

/// The node is never spun: it has no parameters to serve, and would then list `/clock` under a second type.
pub(super) struct Link {
    node: Node,
    context: Context,
    /// The namespace, with a slash at each end.
    prefix: String,
}

pub(super) fn fault(error: impl std::fmt::Display) -> Error {
    Error::Refused(format!("ROS 2: {error}"))
}

impl Link {
    pub(super) fn open(network: &Network) -> Result<Self> {
        let name = NodeName::new(&network.namespace, "rollcage_bridge").map_err(fault)?;
        let builder = DomainParticipantBuilder::new(network.domain);
        let builder =
            if network.is_open { builder } else { builder.with_only_networks([Ipv4Addr::LOCALHOST]) };
        let context = Context::from_domain_participant(builder.build().map_err(fault)?).map_err(fault)?;
        let node = context.new_node(name, NodeOptions::new()).map_err(fault)?;
        Ok(Self { node, context, prefix: format!("{}/", network.namespace.trim_end_matches('/')) })
    }

    fn whole_name(&self, topic: &str) -> String {
        if topic.starts_with('/') { topic.to_owned() } else { format!("{}{topic}", self.prefix) }
    }

    /// Whether a publisher of this topic has been found.
    pub(super) fn is_published(&self, topic: &str) -> bool {
        let (name, writers) =
            (format!("rt{}", self.whole_name(topic)), self.context.domain_participant().discovered_writers());
        writers.iter().any(|writer| writer.publication_topic_data.topic_name == name)
    }

    fn topic(
        &self,
        name: &str,
        [package, kind]: [&str; 2],
        quality: &QosProfile,
    ) -> Result<ros2_client::dds::rustdds::Topic> {
        self.node
            .create_topic(
                &Name::parse(&self.whole_name(name)).map_err(fault)?,
                MessageTypeName::new(package, kind),
                quality,
            )
            .map_err(fault)
    }

    /// It is reliable and keeps its last message for a late subscriber, which suits a subscriber of any quality.
    pub(super) fn publisher<M: Serialize>(&mut self, name: &str, kind: [&str; 2]) -> Result<Publisher<M>> {
        let quality = QosProfile::publisher_default().durability(Durability::TransientLocal);
        let topic = self.topic(name, kind, &quality)?;
        self.node.create_publisher(&topic, Some(quality)).map_err(fault)
    }

    pub(super) fn subscription<M: 'static>(
        &mut self,
        name: &str,
        kind: [&str; 2],
        is_reliable: bool,
    ) -> Result<Subscription<M>> {
        let quality =
            if is_reliable { QosProfile::publisher_default() } else { QosProfile::subscription_default() };
        let quality = quality.history(History::KeepLast { depth: 16 });
        let topic = self.topic(name, kind, &quality)?;
        self.node.create_subscription(&topic, Some(quality)).map_err(fault)
    }
}

impl Sink for Link {
    fn sender<M: Serialize + 'static>(&mut self, name: &str, kind: [&str; 2]) -> Result<Sender<M>> {
        let publisher = self.publisher::<M>(name, kind)?;
        Ok(Box::new(move |message| publisher.publish(message).map_err(fault)))
    }
}
