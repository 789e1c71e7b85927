//! Connecting to a server, asking which servers have the keys, and naming what went wrong.

use std::error::Error;
use std::io;
use std::ops::RangeInclusive;

use redis::io::tcp::TcpSettings;
use redis::{
    Client, Connection, ConnectionAddr, ErrorKind, IntoConnectionInfo, RedisConnectionInfo,
    RedisError, RedisResult, Value, cmd,
};

use super::url::{Address, Hosts, Login, Url};
use crate::StoreError;

/// Which servers have the keys.
pub enum Layout {
    /// One, which has been connected to.
    Single(Address, Box<Connection>),
    /// Those of a cluster, by slot.
    Cluster(Vec<(RangeInclusive<u16>, Address)>),
}

impl Url {
    /// A connection to a server that is ready for work.
    pub fn dial(&self, address: &Address) -> RedisResult<Connection> {
        self.connect(address, &self.login, self.database)
    }

    fn connect(&self, address: &Address, login: &Login, database: u32) -> RedisResult<Connection> {
        let Address { host, port } = address.clone();
        let mut settings =
            RedisConnectionInfo::default().set_db(database.into()).set_skip_set_lib_name();
        if !login.username.is_empty() {
            settings = settings.set_username(&login.username);
        }
        if !login.password.is_empty() {
            settings = settings.set_password(&login.password);
        }
        let info = |address: ConnectionAddr| {
            let tcp = TcpSettings::default().set_nodelay(true);
            address.into_connection_info().map(|it| it.set_redis_settings(settings).set_tcp_settings(tcp))
        };
        let client = match self.tls.clone() {
            None => Client::open(info(ConnectionAddr::Tcp(host, port))?)?,
            Some(certificates) => {
                // It fails if the program has chosen a provider, which will do as well.
                #[allow(deprecated, reason = "the other provider takes far longer to build")]
                let _ = rustls::crypto::ring::default_provider().install_default();
                let address = ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None };
                Client::build_with_tls(info(address)?, certificates)?
            }
        };
        let mut connection = client.get_connection_with_timeout(self.timeout)?;
        connection.set_read_timeout(Some(self.timeout))?;
        connection.set_write_timeout(Some(self.timeout))?;
        cmd("PING").exec(&mut connection)?;
        Ok(connection)
    }

    /// Asks one of the URL's hosts, or another node of their cluster, where the keys are.
    pub fn survey(&self, contact: &Address) -> RedisResult<Layout> {
        if let Hosts::Sentinels(name) = &self.kind {
            return self.find_master(contact, name);
        }
        let mut connection = self.dial(contact)?;
        match cmd("CLUSTER").arg("SLOTS").query::<Vec<Vec<Value>>>(&mut connection) {
            Ok(ranges) => {
                let ranges = ranges.into_iter().map(|range| read_range(range, contact));
                ranges.collect::<RedisResult<_>>().map(Layout::Cluster)
            }
            Err(error) if error.code().is_none() => Err(error),
            Err(_) if self.kind == Hosts::Server => {
                Ok(Layout::Single(contact.clone(), Box::new(connection)))
            }
            Err(error) => Err(mistake("it is not a cluster", error.to_string())),
        }
    }

    fn find_master(&self, sentinel: &Address, name: &str) -> RedisResult<Layout> {
        let mut connection = self.connect(sentinel, &self.sentinel_login, 0)?;
        let found: Option<(String, u16)> =
            cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(name).query(&mut connection)?;
        let (host, port) = found.ok_or_else(|| mistake("it knows no such master", name.into()))?;
        let master = Address { host, port };
        let mut connection = self.dial(&master)?;
        let role: Vec<Value> = cmd("ROLE").query(&mut connection)?;
        if role.first() != Some(&Value::BulkString(b"master".into())) {
            return Err(io::Error::other(format!("{master} is no longer the master")).into());
        }
        Ok(Layout::Single(master, Box::new(connection)))
    }

    /// What a caller is told of `error`. A host that has no address is taken for a slip of the
    /// keyboard unless the store `was_reached` before.
    pub fn fault(&self, at: &Address, error: &RedisError, was_reached: bool) -> StoreError {
        let text = error.to_string();
        let says = |words: &[&str]| words.iter().any(|it| text.contains(it));
        let cause = error.source().and_then(|it| it.downcast_ref::<io::Error>());
        let is_mistake = match (error.kind(), error.code()) {
            (_, Some("NOAUTH" | "WRONGPASS" | "NOPERM" | "DENIED" | "CROSSSLOT")) => true,
            _ if says(&["max number of clients"]) => false,
            (ErrorKind::AuthenticationFailed | ErrorKind::InvalidClientConfig, _) => true,
            (ErrorKind::Parse | ErrorKind::UnexpectedReturnType, _) => !was_reached,
            (ErrorKind::Io, _) if says(&["failed to lookup address"]) => !was_reached,
            (ErrorKind::Io, _) => {
                cause.is_some_and(|it| it.kind() == io::ErrorKind::InvalidData)
                    || says(&["certificate", "fatal alert", "corrupt message"])
            }
            _ => says(&["unknown command", "switch database", "ACL failure"]),
        };
        let problem = if error.is_timeout() {
            format!("no answer within {:?}", self.timeout)
        } else {
            self.scrub(&text)
        };
        self.error(format_args!("{at}: {problem}"), is_mistake)
    }

    pub fn error(&self, problem: impl std::fmt::Display, is_mistake: bool) -> StoreError {
        StoreError::new(format!("store {}: {problem}", self.shown), is_mistake)
    }
}

fn mistake(problem: &'static str, detail: String) -> RedisError {
    (ErrorKind::InvalidClientConfig, problem, detail).into()
}

/// One entry of `CLUSTER SLOTS`: the first slot, the last, and then their primary.
fn read_range(range: Vec<Value>, contact: &Address) -> RedisResult<(RangeInclusive<u16>, Address)> {
    fn head(values: Vec<Value>, len: usize) -> Value {
        Value::Array(values.into_iter().take(len).collect())
    }
    let (first, last, primary): (u16, u16, Vec<Value>) = redis::from_redis_value(head(range, 3))?;
    let (host, port): (Option<String>, u16) = redis::from_redis_value(head(primary, 2))?;
    // A node that does not know its own address is at the one that it was asked at.
    let host = host.filter(|host| !host.is_empty()).unwrap_or_else(|| contact.host.clone());
    Ok((first..=last, Address { host, port }))
}
