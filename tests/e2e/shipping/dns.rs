//! A name server that knows one name.

use std::{net::UdpSocket, thread};

pub const ADDRESS: &str = "127.0.0.1";

/// Answers that `name` is 127.0.0.1, until the test's process ends. The C library can ask only port 53.
pub fn serve(name: &str) {
    let socket = UdpSocket::bind((ADDRESS, 53)).unwrap();
    let labels = name
        .split('.')
        .chain([""])
        .flat_map(|label| [label.len() as u8].into_iter().chain(label.bytes()));
    let name: Vec<_> = labels.collect();
    thread::spawn(move || {
        let mut query = [0; 512];
        while let Ok((length, client)) = socket.recv_from(&mut query) {
            _ = socket.send_to(&answer(&query[..length], &name), client);
        }
    });
}

/// RFC 1035, section 4.1. A query is a header of 12 bytes, a name, a type and a class.
fn answer(query: &[u8], name: &[u8]) -> Vec<u8> {
    const TYPE_A_CLASS_IN: [u8; 4] = [0, 1, 0, 1];
    const RESPONSE: [u8; 2] = [0x81, 0x80];
    const NO_SUCH_NAME: [u8; 2] = [0x81, 0x83];

    let mut reply = query.to_vec();
    let question = query[12..].strip_prefix(name);
    reply[2..4].copy_from_slice(if question.is_some() {
        &RESPONSE
    } else {
        &NO_SUCH_NAME
    });
    if question == Some(&TYPE_A_CLASS_IN) {
        let time_to_live = [0, 0, 0, 30];
        let address = [0, 4, 127, 0, 0, 1];
        // The count of answers.
        reply[7] = 1;
        reply.extend([name, &TYPE_A_CLASS_IN, &time_to_live, &address].concat());
    }
    reply
}
