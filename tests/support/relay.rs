//! A TCP relay that stands in for a network that fails.

use std::{
    future::pending,
    net::Ipv4Addr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use tokio::{
    io::{copy_bidirectional_with_sizes, join},
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
    time::sleep,
};
use tokio_util::{io::InspectReader, task::AbortOnDropHandle};

use super::{RUNTIME, free_port};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Pass,
    /// Sockets stay open and nothing on them ever arrives, even after the repair.
    Drop,
    /// Open connections are closed, and new ones refused.
    Refuse,
    /// Connections are accepted and bytes are held until the repair.
    Stall,
    /// As a firewall does, it silently forgets a connection whose upstream has been quiet for 2 to 4 s.
    ForgetIdle,
}

pub struct Relay {
    pub port: u16,
    upstream: u16,
    mode: watch::Sender<Mode>,
    accepted: Arc<AtomicUsize>,
    received: Arc<AtomicUsize>,
    listener: Option<AbortOnDropHandle<()>>,
}

impl Relay {
    /// Starts passing connections to this loopback port.
    pub fn to(upstream: u16) -> Self {
        let mut relay = Self {
            port: free_port(),
            upstream,
            mode: watch::Sender::new(Mode::Pass),
            accepted: Arc::default(),
            received: Arc::default(),
            listener: None,
        };
        relay.set(Mode::Pass);
        relay
    }

    /// Its URL, for an upstream that speaks HTTPS.
    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    /// How many connections it has accepted.
    pub fn accepted(&self) -> usize {
        self.accepted.load(Ordering::Relaxed)
    }

    /// How many bytes its upstream has sent.
    pub fn received(&self) -> usize {
        self.received.load(Ordering::Relaxed)
    }

    pub fn set(&mut self, mode: Mode) {
        self.mode.send_replace(mode);
        self.listener = match (self.listener.take(), mode) {
            (Some(listener), Mode::Refuse) => {
                listener.abort();
                _ = RUNTIME.block_on(listener);
                None
            }
            (None, Mode::Refuse) => None,
            (listener, _) => listener.or_else(|| Some(self.listen())),
        };
    }

    fn listen(&self) -> AbortOnDropHandle<()> {
        let listener = RUNTIME
            .block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)))
            .unwrap();
        let upstream = self.upstream;
        let mode = self.mode.subscribe();
        let accepted = self.accepted.clone();
        let received = self.received.clone();
        AbortOnDropHandle::new(RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                accepted.fetch_add(1, Ordering::Relaxed);
                connections.spawn(relay(client, upstream, mode.clone(), received.clone()));
            }
        }))
    }
}

async fn relay(
    mut client: TcpStream,
    upstream: u16,
    mut mode: watch::Receiver<Mode>,
    received: Arc<AtomicUsize>,
) {
    let is_idle = AtomicBool::new(false);
    let mut copy = std::pin::pin!(async {
        let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, upstream)).await?;
        server.set_nodelay(true)?;
        client.set_nodelay(true)?;
        let (from_server, to_server) = server.split();
        let count = |bytes: &[u8]| {
            received.fetch_add(bytes.len(), Ordering::Relaxed);
            is_idle.store(false, Ordering::Relaxed);
        };
        let mut server = join(InspectReader::new(from_server, count), to_server);
        copy_bidirectional_with_sizes(&mut client, &mut server, 1 << 16, 1 << 16).await
    });
    loop {
        let now = *mode.borrow_and_update();
        if now == Mode::Drop {
            pending::<()>().await;
        }
        tokio::select! {
            biased;
            changed = mode.changed() => if changed.is_err() { return },
            _ = &mut copy, if matches!(now, Mode::Pass | Mode::ForgetIdle) => return,
            () = sleep(Duration::from_secs(2)), if now == Mode::ForgetIdle => {
                if is_idle.swap(true, Ordering::Relaxed) {
                    pending::<()>().await;
                }
            }
        }
    }
}
