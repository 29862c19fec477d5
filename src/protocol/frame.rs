//! Messages on a byte stream: a little-endian `u32` length, then that many bytes of postcard.

use serde::Serialize;
use serde::de::DeserializeOwned;

const PREFIX: usize = size_of::<u32>();

/// No message is longer, so a length above this means that the stream is not ours.
pub const LIMIT: usize = 1 << 30;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a message of {0} bytes is past the limit of {LIMIT}")]
    TooLong(usize),
    #[error("a message is malformed (a path that is not UTF-8 can cause this): {0}")]
    Malformed(#[from] postcard::Error),
}

/// Appends one message to `bytes`, or nothing on an error.
pub fn encode(message: &impl Serialize, bytes: &mut Vec<u8>) -> Result<(), Error> {
    let start = bytes.len();
    bytes.extend([0; PREFIX]);
    let written = postcard::to_io(message, &mut *bytes).map(drop);
    let length = bytes.len() - start - PREFIX;
    if written.is_err() || length > LIMIT {
        bytes.truncate(start);
        return Err(written.map_or_else(Error::from, |()| Error::TooLong(length)));
    }
    bytes[start..start + PREFIX].copy_from_slice(&(length as u32).to_le_bytes());
    Ok(())
}

/// Removes the whole messages at the front of `bytes`, and leaves a partial one for the next call.
pub fn decode<T: DeserializeOwned>(bytes: &mut Vec<u8>) -> Result<Vec<T>, Error> {
    let mut messages = Vec::new();
    let mut rest = bytes.as_slice();
    while let Some((prefix, body)) = rest.split_first_chunk::<PREFIX>() {
        let length = u32::from_le_bytes(*prefix) as usize;
        if length > LIMIT {
            return Err(Error::TooLong(length));
        }
        let Some((message, after)) = body.split_at_checked(length) else { break };
        messages.push(postcard::from_bytes(message)?);
        rest = after;
    }
    bytes.drain(..bytes.len() - rest.len());
    Ok(messages)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::facts::AttemptId;
    use crate::protocol::Report;

    #[test]
    fn messages_survive_being_cut_anywhere() {
        let sent = [Report::Trouble("x".repeat(300)), Report::Returned(AttemptId(7))];
        let mut stream = Vec::new();
        sent.iter().for_each(|report| encode(report, &mut stream).unwrap());
        for cut in 0..=stream.len() {
            let mut bytes = stream[..cut].to_vec();
            let mut received = decode::<Report>(&mut bytes).unwrap();
            bytes.extend(&stream[cut..]);
            received.extend(decode(&mut bytes).unwrap());
            assert_eq!(received, sent);
            assert!(bytes.is_empty());
        }
    }

    #[test]
    fn text_is_not_taken_for_a_message() {
        assert!(matches!(decode::<Report>(&mut b"Welcome to node1".to_vec()), Err(Error::TooLong(_))));
    }
}
