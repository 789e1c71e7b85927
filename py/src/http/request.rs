//! An ASGI scope or a WSGI environ as a request.

use std::net::IpAddr;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString, PyTuple};
use rillgate::http::{self, parse_address};
use smallvec::SmallVec;

use crate::convert;

pub type Bytes = SmallVec<[u8; 64]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Asgi,
    Wsgi,
}

impl Protocol {
    /// The bytes that were sent. WSGI has one character for each, and ASGI's text is UTF-8.
    pub fn bytes(self, value: &Bound<'_, PyAny>) -> PyResult<Bytes> {
        if let Ok(bytes) = value.cast::<PyBytes>() {
            return Ok(bytes.as_bytes().into());
        }
        let utf8 = convert::key(value.as_borrowed())?;
        let text = str::from_utf8(&utf8).ok().filter(|it| self == Self::Wsgi && !it.is_ascii());
        let latin1 = text.and_then(|it| it.chars().map(|c| u8::try_from(c).ok()).collect());
        Ok(latin1.unwrap_or_else(|| (*utf8).into()))
    }

    /// A header's name or value as the protocol has it.
    pub fn object<'py>(self, py: Python<'py>, ascii: &[u8]) -> Bound<'py, PyAny> {
        match self {
            Self::Asgi => PyBytes::new(py, ascii).into_any(),
            Self::Wsgi => PyString::new(py, &String::from_utf8_lossy(ascii)).into_any(),
        }
    }
}

/// A header's name and value, which ASGI allows to be a list.
pub fn pair<'py>(line: &Bound<'py, PyAny>) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    match line.cast::<PyTuple>() {
        Ok(line) => Ok((line.get_item(0)?, line.get_item(1)?)),
        Err(_) => Ok((line.get_item(0)?, line.get_item(1)?)),
    }
}

/// Knows where one protocol keeps the parts of a request that are wanted.
pub struct Reader {
    pub protocol: Protocol,
    peer: Py<PyString>,
    /// The path is these end to end.
    path: Vec<Py<PyString>>,
    query: Option<Py<PyString>>,
    /// Each header's lower-case name, and the entry that has its lines.
    headers: Vec<(String, Py<PyString>)>,
}

impl Reader {
    /// Reads the peer and the `headers`.
    pub fn new<'a>(
        py: Python<'_>,
        protocol: Protocol,
        headers: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let entry = |name: &str| match (protocol, name.to_ascii_uppercase().replace('-', "_")) {
            (Protocol::Asgi, _) => "headers".into(),
            (_, name) if matches!(&*name, "CONTENT_TYPE" | "CONTENT_LENGTH") => name,
            (_, name) => format!("HTTP_{name}"),
        };
        let mut names = Vec::from_iter(headers);
        names.sort_unstable();
        names.dedup();
        let headers = names.into_iter().map(|name| (name.into(), intern(py, &entry(name))));
        let peer = intern(py, if protocol == Protocol::Asgi { "client" } else { "REMOTE_ADDR" });
        Self { protocol, peer, path: Vec::new(), query: None, headers: headers.collect() }
    }

    /// Reads the path too, and perhaps the query.
    pub fn with_target(self, py: Python<'_>, has_query: bool) -> Self {
        let (path, query): (&[_], _) = match self.protocol {
            Protocol::Asgi => (&["path"], "query_string"),
            Protocol::Wsgi => (&["SCRIPT_NAME", "PATH_INFO"], "QUERY_STRING"),
        };
        let path = path.iter().map(|name| intern(py, name)).collect();
        Self { path, query: has_query.then(|| intern(py, query)), ..self }
    }

    pub fn read<'a>(
        &'a self,
        entries: &Bound<'_, PyDict>,
        route: Option<&'a [u8]>,
    ) -> PyResult<Request<'a>> {
        let get = |name| PyResult::Ok(entries.get_item(name)?.filter(|it| !it.is_none()));
        let bytes = |name| get(name)?.map(|it| self.protocol.bytes(&it)).transpose();
        let peer = match self.protocol {
            Protocol::Asgi => get(&self.peer)?.map(|it| self.protocol.bytes(&pair(&it)?.0)),
            Protocol::Wsgi => bytes(&self.peer).transpose(),
        };
        let peer = peer.transpose()?.and_then(|it| parse_address(&it));
        let mut request = Request { peer, route, ..Request::default() };
        for name in &self.path {
            request.path.extend_from_slice(&bytes(name)?.unwrap_or_default());
        }
        request.query = self.query.as_ref().map_or(Ok(None), bytes)?.unwrap_or_default();
        for (wanted, entry) in &self.headers {
            let Some(found) = get(entry)? else { continue };
            if self.protocol == Protocol::Wsgi {
                request.lines.push((wanted, self.protocol.bytes(&found)?));
                continue;
            }
            for line in found.try_iter()? {
                let (name, value) = pair(&line?)?;
                if self.protocol.bytes(&name)?.eq_ignore_ascii_case(wanted.as_bytes()) {
                    request.lines.push((wanted, self.protocol.bytes(&value)?));
                }
            }
        }
        Ok(request)
    }
}

fn intern(py: Python<'_>, name: &str) -> Py<PyString> {
    PyString::intern(py, name).unbind()
}

/// What a [`Reader`] found.
#[derive(Default)]
pub struct Request<'a> {
    peer: Option<IpAddr>,
    path: Bytes,
    query: Bytes,
    lines: SmallVec<[(&'a str, Bytes); 2]>,
    route: Option<&'a [u8]>,
}

impl http::Request for Request<'_> {
    fn peer(&self) -> Option<IpAddr> {
        self.peer
    }

    fn header(&self, name: &str) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.lines.iter().filter(move |line| line.0 == name).map(|line| &*line.1)
    }

    fn path(&self) -> &[u8] {
        &self.path
    }

    fn query(&self) -> &[u8] {
        &self.query
    }

    fn route(&self) -> Option<&[u8]> {
        self.route
    }
}
