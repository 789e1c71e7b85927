//! A real gateway on loopback, from `make gateway`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;

use crate::server::Server;

pub const RATE: u64 = 50;
pub const CAPACITY: u64 = 300;

/// Each route's id, and its `requestedTokens`.
pub const ROUTES: [(&str, u64); 2] = [("orders", 1), ("reports", 7)];

pub struct Gateway {
    child: Child,
    port: u16,
}

impl Gateway {
    /// `routes` is the property that this version reads its routes from.
    pub fn start(version: &str, routes: &str, redis: &Server) -> Self {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/gateway").join(version);
        let mut command = Command::new("java");
        command.current_dir(folder).args(["-XX:TieredStopAtLevel=1", "-cp", "classes:lib/*"]);
        command.args(["rillgate.Gateway", "--server.address=127.0.0.1", "--server.port=0"]);
        command.args(["--spring.main.banner-mode=off", "--logging.level.root=warn"]);
        command.arg(format!("--spring.data.redis.url=redis://127.0.0.1:{}", redis.port));
        for (index, (id, cost)) in ROUTES.into_iter().enumerate() {
            let settings = [
                format!("id={id}"),
                "uri=forward:/service".into(),
                format!("predicates[0]=Path=/{id}"),
                "filters[0].name=RequestRateLimiter".into(),
                format!("filters[0].args.redis-rate-limiter.replenishRate={RATE}"),
                format!("filters[0].args.redis-rate-limiter.burstCapacity={CAPACITY}"),
                format!("filters[0].args.redis-rate-limiter.requestedTokens={cost}"),
            ];
            command.args(settings.map(|setting| format!("--{routes}[{index}].{setting}")));
        }
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut gateway = Self { child: child.expect("run `make gateway`"), port: 0 };
        let mut lines = BufReader::new(gateway.child.stdout.take().unwrap()).lines();
        while gateway.port == 0 {
            let line = lines.next().expect("the gateway did not start").unwrap();
            match line.strip_prefix("port ") {
                Some(port) => gateway.port = port.parse().unwrap(),
                None => eprintln!("{line}"),
            }
        }
        thread::spawn(|| lines.map_while(Result::ok).for_each(|line| eprintln!("{line}")));
        gateway
    }

    /// Whether a request was admitted, and how many tokens the gateway says are left.
    pub fn get(&self, route: &str, key: &str) -> (bool, u64) {
        let key = String::from_iter(key.bytes().map(|byte| format!("%{byte:02X}")));
        let head = format!("GET /{route}?key={key} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n");
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let mut reply = String::new();
        stream.write_all(head.as_bytes()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        let is_admitted = match reply.split(' ').nth(1) {
            Some("200") => true,
            Some("429") => false,
            _ => panic!("the gateway replied {reply}"),
        };
        // A gateway whose Redis fails admits the request and says -1, which does not parse.
        let left = reply.lines().find_map(|line| line.strip_prefix("X-RateLimit-Remaining: "));
        (is_admitted, left.and_then(|left| left.parse().ok()).expect(&reply))
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
