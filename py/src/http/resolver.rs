//! Finding a client's address.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyInt};
use rillgate::http::{self, Request, parse_address};

use super::request::{Protocol, Reader};
use super::texts;
use crate::convert::{Key, bounded};
use crate::errors;
use crate::options::{plain, setting};

/// Finds who a request is from: an IPv4 address, an IPv6 network, or None if it has no address.
///
/// By default that is its peer. A forwarded header is believed only from `trusted_proxies`, which
/// are addresses and networks, or a number of hops.
#[pyclass(frozen, module = "rillgate")]
pub struct ClientResolver {
    pub resolver: http::ClientResolver,
    asgi: Reader,
    wsgi: Reader,
}

impl ClientResolver {
    fn find(&self, reader: &Reader, entries: &Bound<'_, PyDict>) -> PyResult<Option<String>> {
        let request = reader.read(entries, None)?;
        let lines = || request.header(self.resolver.header_name().unwrap_or_default());
        Ok(self.resolver.resolve(request.peer(), lines).map(|client| client.to_string()))
    }
}

#[pymethods]
impl ClientResolver {
    #[new]
    #[pyo3(signature = (trusted_proxies = None, *, forwarded_header = None, ipv6_prefix = None))]
    fn new(
        py: Python<'_>,
        trusted_proxies: Option<&Bound<'_, PyAny>>,
        forwarded_header: Option<&Bound<'_, PyAny>>,
        ipv6_prefix: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let mut resolver = http::ClientResolver::new();
        if let Some(proxies) = trusted_proxies {
            let name = "trusted_proxies";
            resolver = if proxies.is_instance_of::<PyInt>() && !proxies.is_instance_of::<PyBool>() {
                resolver.trust_hops(setting(name, proxies, bounded)?)
            } else {
                resolver.trust(&texts(name, proxies)?.join(",")).map_err(errors::config)?
            };
        }
        if let Some(name) = forwarded_header {
            let name: String = plain("forwarded_header", name)?;
            resolver = resolver.header(&name).map_err(errors::config)?;
        }
        if let Some(bits) = ipv6_prefix {
            let bits: u64 = setting("ipv6_prefix", bits, bounded)?;
            resolver = resolver.ipv6_prefix(bits.min(255) as u8).map_err(errors::config)?;
        }
        let [asgi, wsgi] =
            [Protocol::Asgi, Protocol::Wsgi].map(|it| Reader::new(py, it, resolver.header_name()));
        Ok(Self { resolver, asgi, wsgi })
    }

    /// The client, given the peer's address and each line of the forwarded header.
    #[pyo3(signature = (peer, /, *forwarded))]
    fn resolve(
        &self,
        peer: Option<Key<'_>>,
        forwarded: Vec<Bound<'_, PyAny>>,
    ) -> PyResult<Option<String>> {
        let lines = forwarded.iter().filter(|it| !it.is_none()).map(|it| Protocol::Asgi.bytes(it));
        let lines = lines.collect::<PyResult<Vec<_>>>()?;
        let peer = peer.and_then(|it| parse_address(&it.0));
        let client = self.resolver.resolve(peer, || lines.iter().map(|line| &**line));
        Ok(client.map(|client| client.to_string()))
    }

    /// The client of an ASGI request.
    fn of_scope(&self, scope: &Bound<'_, PyDict>) -> PyResult<Option<String>> {
        self.find(&self.asgi, scope)
    }

    /// The client of a WSGI request.
    fn of_environ(&self, environ: &Bound<'_, PyDict>) -> PyResult<Option<String>> {
        self.find(&self.wsgi, environ)
    }
}
