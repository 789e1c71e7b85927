//! Servers that work together.

use crate::server::{PATIENT, Server, eventually, free_port};

/// The slots of each of the three primaries.
const SLOTS: [(u16, u16); 3] = [(0, 5460), (5461, 10922), (10923, 16383)];

pub const QUICK_SYNC: [&str; 2] = ["--repl-diskless-sync-delay", "0"];

pub fn await_sync(replica: &Server) {
    eventually(|| {
        replica.call::<String>(&["INFO", "replication"]).contains("master_link_status:up")
    });
}

pub struct Cluster {
    /// The three primaries, and then any replica of the first.
    pub nodes: Vec<Server>,
}

impl Cluster {
    pub fn start(product: &'static str) -> Self {
        Self::of(product, 3, "15000")
    }

    /// A cluster whose first primary is soon replaced if it dies.
    pub fn with_replica() -> Self {
        Self::of("redis", 4, "1000")
    }

    fn of(product: &'static str, count: usize, node_timeout: &str) -> Self {
        let buses = Vec::from_iter((0..count).map(|_| free_port().to_string()));
        let node = |bus| {
            let text = format!(
                "cluster-enabled yes\ncluster-port {bus}\ncluster-node-timeout {node_timeout}\n\
                 cluster-require-full-coverage no\ncluster-replica-validity-factor 0\n"
            );
            Server::configured(product, &text, &QUICK_SYNC)
        };
        let cluster = Self { nodes: buses.iter().map(node).collect() };
        for (number, node) in cluster.nodes.iter().enumerate() {
            node.call::<()>(&["CLUSTER", "SET-CONFIG-EPOCH", &(number + 1).to_string()]);
            if let Some((first, last)) = SLOTS.get(number) {
                node.call::<()>(&[
                    "CLUSTER",
                    "ADDSLOTSRANGE",
                    &first.to_string(),
                    &last.to_string(),
                ]);
            }
            for (other, bus) in cluster.nodes.iter().zip(&buses).take(number) {
                node.call::<()>(&["CLUSTER", "MEET", "127.0.0.1", &other.port.to_string(), bus]);
            }
        }
        for replica in &cluster.nodes[3..] {
            eventually(|| {
                replica.try_call::<()>(&["CLUSTER", "REPLICATE", &cluster.id(0)]).is_ok()
            });
            await_sync(replica);
        }
        for node in &cluster.nodes {
            eventually(|| {
                let info = node.call::<String>(&["CLUSTER", "INFO"]);
                let replicas = node.call::<String>(&["CLUSTER", "NODES"]).matches("slave").count();
                info.contains("cluster_state:ok")
                    && info.contains("slots_ok:16384")
                    && replicas == count - 3
            });
        }
        cluster
    }

    pub fn id(&self, node: usize) -> String {
        self.nodes[node].call(&["CLUSTER", "MYID"])
    }

    pub fn url(&self) -> String {
        self.url_with(PATIENT)
    }

    pub fn url_with(&self, options: &str) -> String {
        let hosts =
            Vec::from_iter(self.nodes.iter().map(|node| format!("127.0.0.1:{}", node.port)));
        format!("redis+cluster://{}?{options}", hosts.join(","))
    }

    /// The primary that had a key's slot at the start, and that slot.
    pub fn home(&self, key: &str) -> (usize, String) {
        let slot: u16 = self.nodes[2].call(&["CLUSTER", "KEYSLOT", key]);
        (SLOTS.iter().position(|&(_, last)| slot <= last).unwrap(), slot.to_string())
    }
}

/// A sentinel that calls `master` "main". `more` is added to its configuration.
pub fn sentinel(master: &Server, more: &str) -> Server {
    let text = format!(
        "sentinel monitor main 127.0.0.1 {} 1\nsentinel down-after-milliseconds main 1000\n\
         sentinel failover-timeout main 2000\n{more}",
        master.port
    );
    Server::configured("redis", &text, &["--sentinel"])
}
