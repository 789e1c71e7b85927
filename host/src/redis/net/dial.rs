//! Connecting to a server, asking which servers have the keys, and naming what went wrong.

use std::error::Error;
use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use redis::io::tcp::TcpSettings;
use redis::io::tcp::socket2::TcpKeepalive;
use redis::{
    Client, Connection, ConnectionAddr, ErrorKind, IntoConnectionInfo, RedisConnectionInfo,
    RedisError, RedisResult, TlsCertificates, Value, cmd,
};

use super::url::{Address, Hosts, Login, Url};
use crate::StoreError;

/// How long a connection is idle before it is probed, so that no firewall forgets it.
const KEEPALIVE: Duration = Duration::from_secs(60);

/// The longest wait for a first handshake before asking whether the server has TLS at all.
const FIRST_HANDSHAKE: Duration = Duration::from_millis(250);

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
        self.connect(address, &self.login, self.database, self.timeout)
    }

    /// `patience` is the timeout until the server has answered once.
    fn connect(
        &self,
        address: &Address,
        login: &Login,
        database: u32,
        patience: Duration,
    ) -> RedisResult<Connection> {
        let mut settings = RedisConnectionInfo::default().set_db(database.into());
        if !login.username.is_empty() {
            settings = settings.set_username(&login.username);
        }
        if !login.password.is_empty() {
            settings = settings.set_password(&login.password);
        }
        let connection = greet(&client(address, settings, self.tls.clone())?, patience)?;
        connection.set_read_timeout(Some(self.timeout))?;
        connection.set_write_timeout(Some(self.timeout))?;
        Ok(connection)
    }

    /// Connects to a store that has never been reached. A server that differs from the URL about TLS
    /// only hangs up or says nothing, as in an outage, so it is then tried the other way, with no login.
    fn introduce(
        &self,
        address: &Address,
        login: &Login,
        database: u32,
    ) -> RedisResult<Connection> {
        let brief = FIRST_HANDSHAKE.min(self.timeout / 2);
        let connect = |patience| self.connect(address, login, database, patience);
        let probe = |tls| {
            greet(&client(address, RedisConnectionInfo::default(), tls)?, self.timeout).map(drop)
        };
        let error = match connect(if self.tls.is_some() { brief } else { self.timeout }) {
            Err(error)
                if error.is_io_error() && !error.is_connection_refusal() && !is_tls(&error) =>
            {
                error
            }
            connected => return connected,
        };
        if self.tls.is_some() {
            return match probe(None) {
                Err(error) if error.code().is_none() => connect(self.timeout),
                _ => Err(mistake("it has no TLS", "write redis://".into())),
            };
        }
        let trusting_nobody = TlsCertificates { client_tls: None, root_cert: Some(Vec::new()) };
        if !error.is_timeout()
            && probe(Some(trusting_nobody)).is_err_and(|it| it.to_string().contains("certificate"))
        {
            return Err(mistake("it expects TLS", "write rediss://".into()));
        }
        Err(error)
    }

    /// Asks one of the URL's hosts, or another node of their cluster, where the keys are.
    pub fn survey(&self, contact: &Address, was_reached: bool) -> RedisResult<Layout> {
        let connect = |login, database| match was_reached {
            true => self.connect(contact, login, database, self.timeout),
            false => self.introduce(contact, login, database),
        };
        if let Hosts::Sentinels(name) = &self.kind {
            let mut sentinel = connect(&self.sentinel_login, 0)?;
            let found: Option<(String, u16)> =
                cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(name).query(&mut sentinel)?;
            let (host, port) =
                found.ok_or_else(|| mistake("it knows no such master", name.into()))?;
            let master = Address { host, port };
            return single(&master, self.dial(&master)?);
        }
        let mut connection = connect(&self.login, self.database)?;
        match cmd("CLUSTER").arg("SLOTS").query::<Vec<Vec<Value>>>(&mut connection) {
            Ok(ranges) => {
                let ranges = ranges.into_iter().map(|range| read_range(range, contact));
                ranges.collect::<RedisResult<_>>().map(Layout::Cluster)
            }
            Err(error) if matches!(error.code(), None | Some("LOADING" | "BUSY")) => Err(error),
            Err(_) if self.kind == Hosts::Server => single(contact, connection),
            Err(error) => Err(mistake("it is not a cluster", error.to_string())),
        }
    }

    /// What a caller is told of `error`. A host that has no address is taken for a slip of the
    /// keyboard unless the store `was_reached` before.
    pub fn fault(&self, at: &Address, error: &RedisError, was_reached: bool) -> StoreError {
        let text = error.to_string();
        let says = |words: &[&str]| words.iter().any(|it| text.contains(it));
        let is_mistake = match (error.kind(), error.code()) {
            (_, Some("NOAUTH" | "WRONGPASS" | "NOPERM" | "DENIED" | "CROSSSLOT")) => true,
            _ if says(&["max number of clients", "is busy", "is loading"]) => false,
            (ErrorKind::AuthenticationFailed | ErrorKind::InvalidClientConfig, _) => true,
            (ErrorKind::Parse | ErrorKind::UnexpectedReturnType, _) => !was_reached,
            (ErrorKind::Io, _) if says(&["failed to lookup address"]) => !was_reached,
            (ErrorKind::Io, _) => is_tls(error),
            _ => says(&[
                "unknown command",
                "switch database",
                "refused to authenticate",
                "ACL failure",
            ]),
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

/// It connects to nothing yet, and fails if a certificate cannot be read.
pub fn client(
    address: &Address,
    settings: RedisConnectionInfo,
    tls: Option<TlsCertificates>,
) -> RedisResult<Client> {
    let Address { host, port } = address.clone();
    let tcp = TcpSettings::default()
        .set_nodelay(true)
        .set_keepalive(TcpKeepalive::new().with_time(KEEPALIVE));
    let info = |address: ConnectionAddr| {
        let info = address.into_connection_info();
        info.map(|it| it.set_redis_settings(settings.set_skip_set_lib_name()).set_tcp_settings(tcp))
    };
    let Some(certificates) = tls else {
        return Client::open(info(ConnectionAddr::Tcp(host, port))?);
    };
    // It fails if the program has chosen a provider, which will do as well.
    #[allow(deprecated, reason = "the other provider takes far longer to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let address = ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None };
    Client::build_with_tls(info(address)?, certificates)
}

/// Connects, and waits for a first answer.
fn greet(client: &Client, timeout: Duration) -> RedisResult<Connection> {
    let mut connection = client.get_connection_with_timeout(timeout)?;
    connection.set_read_timeout(Some(timeout))?;
    connection.set_write_timeout(Some(timeout))?;
    match cmd("PING").query(&mut connection)? {
        Value::SimpleString(answer) if answer == "PONG" => Ok(connection),
        _ => Err((ErrorKind::UnexpectedReturnType, "it is not Redis").into()),
    }
}

/// A server that has all the keys, unless it is a replica. One that will not say is trusted.
fn single(address: &Address, mut connection: Connection) -> RedisResult<Layout> {
    match cmd("ROLE").query::<Vec<Value>>(&mut connection) {
        Ok(role) if role.first() == Some(&Value::BulkString(b"slave".into())) => {
            Err(io::Error::other(format!("{address} is a replica")).into())
        }
        Err(error) if error.code().is_none() => Err(error),
        _ => Ok(Layout::Single(address.clone(), Box::new(connection))),
    }
}

/// Whether TLS itself has objected, to a certificate or to what it was sent.
fn is_tls(error: &RedisError) -> bool {
    io_kind(error) == Some(io::ErrorKind::InvalidData)
}

pub fn io_kind(error: &RedisError) -> Option<io::ErrorKind> {
    let cause = error.source().and_then(|it| it.downcast_ref::<Arc<dyn Error + Send + Sync>>());
    cause.and_then(|it| it.downcast_ref::<io::Error>()).map(io::Error::kind)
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
