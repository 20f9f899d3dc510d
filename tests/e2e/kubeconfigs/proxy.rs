//! A forward proxy on loopback, which tunnels to the API server whatever host it is asked for.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
};

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::support::ApiServer;

const LOGIN: &str = "me:s3cret@1";

/// It speaks HTTP's CONNECT and SOCKS5, and wants a password.
pub struct Proxy {
    pub address: SocketAddr,
    bytes_from_server: Arc<AtomicU64>,
}

impl Proxy {
    pub fn start(server: &ApiServer) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = server.port;
        let proxy = Self {
            address: listener.local_addr().unwrap(),
            bytes_from_server: Arc::default(),
        };
        let counter = proxy.bytes_from_server.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let counter = counter.clone();
                thread::spawn(move || tunnel(&client, port, &counter));
            }
        });
        proxy
    }

    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://{}@{}", LOGIN.replace('@', "%40"), self.address)
    }

    pub fn bytes_from_server(&self) -> u64 {
        self.bytes_from_server.load(Relaxed)
    }
}

fn tunnel(mut client: &TcpStream, port: u16, counter: &AtomicU64) -> io::Result<()> {
    let mut first = [0];
    client.peek(&mut first)?;
    if !(if first == [5] {
        accept_socks(client)?
    } else {
        accept_connect(client)?
    }) {
        return Ok(());
    }
    let mut server = TcpStream::connect(("127.0.0.1", port))?;
    let mut from_client = client.try_clone()?;
    let mut to_server = server.try_clone()?;
    thread::spawn(move || {
        (
            io::copy(&mut from_client, &mut to_server),
            to_server.shutdown(Shutdown::Both),
        )
    });
    let mut buffer = [0; 16 << 10];
    while let length @ 1.. = server.read(&mut buffer)? {
        counter.fetch_add(length as u64, Relaxed);
        client.write_all(&buffer[..length])?;
    }
    client.shutdown(Shutdown::Both)
}

fn accept_connect(mut client: &TcpStream) -> io::Result<bool> {
    let head: Vec<_> = BufReader::new(client)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let is_known = head
        .iter()
        .any(|line| line.ends_with(&format!("Basic {}", BASE64_STANDARD.encode(LOGIN))));
    write!(
        client,
        "{}",
        if is_known {
            "HTTP/1.1 200 OK\r\n\r\n"
        } else {
            "HTTP/1.1 407 No\r\n\r\n"
        }
    )?;
    Ok(is_known)
}

/// RFC 1928 and RFC 1929, for an IPv4 address.
fn accept_socks(mut client: &TcpStream) -> io::Result<bool> {
    let read = |length: u8| {
        let mut bytes = vec![0; length.into()];
        { client }.read_exact(&mut bytes).map(|()| bytes)
    };
    let counted = || read(read(1)?[0]);
    let _version = read(1)?;
    let _methods = counted()?;
    { client }.write_all(&[5, 2])?;
    let _version = read(1)?;
    let login = [counted()?, counted()?].join(&b':');
    let is_known = login == LOGIN.as_bytes();
    { client }.write_all(&[1, u8::from(!is_known)])?;
    let _request = read(10)?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(is_known)
}
