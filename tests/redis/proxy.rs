//! A loopback proxy that records what is sent to a server, and can lose or hold back its replies.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use redis::io::tcp::socket2::SockRef;

use crate::server::{PATIENT, Server, eventually};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mode {
    #[default]
    Pass,
    /// Nothing reaches the server.
    Deaf,
    /// Replies wait for another mode.
    Hold,
    /// The next reply is lost, and the connection stays open.
    Lose,
    /// The connection is cut in place of the next reply.
    Cut,
}

#[derive(Default)]
struct State {
    mode: Mode,
    sent: Vec<u8>,
    connections: usize,
    held: usize,
}

type Shared = Arc<(Mutex<State>, Condvar)>;

pub struct Proxy {
    pub port: u16,
    shared: Shared,
}

/// Serves each connection to a new port on a thread of its own.
pub fn listen(serve: impl Fn(TcpStream) + Clone + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || serve(client));
        }
    });
    port
}

/// `judge` says whether to pass some bytes on, or with `None` to hang up.
fn pump(mut from: &TcpStream, mut to: &TcpStream, judge: impl Fn(&[u8]) -> Option<bool>) {
    let mut buffer = [0; 65536];
    to.set_nodelay(true).unwrap();
    while let Ok(len @ 1..) = from.read(&mut buffer)
        && let Some(passes) = judge(&buffer[..len])
        && (!passes || to.write_all(&buffer[..len]).is_ok())
    {}
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}

fn relay(client: &TcpStream, server: &TcpStream, (state, changed): &(Mutex<State>, Condvar)) {
    let request = |bytes: &[u8]| {
        let mut state = state.lock().unwrap();
        state.sent.extend(bytes);
        Some(state.mode != Mode::Deaf)
    };
    let reply = |_: &[u8]| {
        let mut state = state.lock().unwrap();
        state.held += usize::from(state.mode == Mode::Hold);
        let mut state = changed.wait_while(state, |it| it.mode == Mode::Hold).unwrap();
        let verdict = match state.mode {
            Mode::Lose => Some(false),
            Mode::Cut => None,
            _ => return Some(true),
        };
        state.mode = Mode::Pass;
        verdict
    };
    state.lock().unwrap().connections += 1;
    // It hangs up with a reset, as a load balancer may.
    SockRef::from(client).set_linger(Some(Duration::ZERO)).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| pump(client, server, request));
        pump(server, client, reply);
    });
}

impl Proxy {
    pub fn to(server: &Server) -> Self {
        Self::to_port(server.port)
    }

    pub fn to_port(target: u16) -> Self {
        let shared = Shared::default();
        let its = shared.clone();
        let port = listen(move |client| {
            let _ = TcpStream::connect(("127.0.0.1", target)).map(|it| relay(&client, &it, &its));
        });
        Self { port, shared }
    }

    pub fn url(&self) -> String {
        self.url_with(PATIENT)
    }

    pub fn url_with(&self, options: &str) -> String {
        format!("redis://127.0.0.1:{}?{options}", self.port)
    }

    pub fn set(&self, mode: Mode) {
        let mut state = self.shared.0.lock().unwrap();
        (state.mode, state.held) = (mode, 0);
        self.shared.1.notify_all();
    }

    /// Waits until the server has answered, and its reply is being held.
    pub fn await_held(&self) {
        eventually(|| self.shared.0.lock().unwrap().held > 0);
    }

    pub fn connections(&self) -> usize {
        self.shared.0.lock().unwrap().connections
    }

    /// What has been sent since this was last called.
    pub fn take_sent(&self) -> Vec<u8> {
        std::mem::take(&mut self.shared.0.lock().unwrap().sent)
    }

    /// How often the script has been called since this was last called.
    pub fn take_trips(&self) -> usize {
        self.take_sent().windows(7).filter(|it| it == b"FCALL\r\n").count()
    }
}
