//! What a policy reads of the `http` crate's requests, and of what axum adds to them.

use std::net::{IpAddr, SocketAddr};

use ::http::request::Parts;
use ::http::{Extensions, HeaderMap, HeaderValue, Uri};
#[cfg(feature = "axum")]
use axum::extract::{ConnectInfo, MatchedPath, OriginalUri, connect_info::MockConnectInfo};

use crate::http::Request;

/// A request, whole or without its body.
trait Head {
    fn uri(&self) -> &Uri;
    fn headers(&self) -> &HeaderMap;
    fn extensions(&self) -> &Extensions;
}

impl Head for Parts {
    fn uri(&self) -> &Uri {
        &self.uri
    }

    fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    fn extensions(&self) -> &Extensions {
        &self.extensions
    }
}

impl<B> Head for ::http::Request<B> {
    fn uri(&self) -> &Uri {
        self.uri()
    }

    fn headers(&self) -> &HeaderMap {
        self.headers()
    }

    fn extensions(&self) -> &Extensions {
        self.extensions()
    }
}

/// For `http::Request` and its `Parts`.
impl<T: Head> Request for T {
    #[inline]
    fn peer(&self) -> Option<IpAddr> {
        let extensions = self.extensions();
        #[cfg(feature = "axum")]
        if let Some(info) = extensions.get::<ConnectInfo<SocketAddr>>() {
            return Some(info.ip());
        } else if let Some(MockConnectInfo(address)) = extensions.get() {
            return Some(SocketAddr::ip(address));
        }
        extensions.get().map(SocketAddr::ip)
    }

    fn header(&self, name: &str) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.headers().get_all(name).into_iter().map(HeaderValue::as_bytes)
    }

    fn path(&self) -> &[u8] {
        // A nested router shows its layers only the rest of the path.
        #[cfg(feature = "axum")]
        if let Some(uri) = self.extensions().get::<OriginalUri>() {
            return uri.path().as_bytes();
        }
        self.uri().path().as_bytes()
    }

    fn query(&self) -> &[u8] {
        self.uri().query().unwrap_or_default().as_bytes()
    }

    fn route(&self) -> Option<&[u8]> {
        #[cfg(feature = "axum")]
        if let Some(route) = self.extensions().get::<MatchedPath>() {
            return Some(route.as_str().as_bytes());
        }
        None
    }
}
