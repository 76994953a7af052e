//! An attempt's log file, which keeps the start and the end of any amount of output.

use std::collections::VecDeque;
use std::path::Path;

use tokio::fs::File;
use tokio::io::AsyncWriteExt;

use super::output::without_colours;
use crate::{Kind, Result};

const HEAD_BYTES: usize = 15 << 20;
const TAIL_BYTES: usize = 1 << 20;
const QUOTED_BYTES: usize = 4000;
const QUOTED_LINES: usize = 20;

/// A log that cannot be written must not cost the trial its result, so write errors are dropped.
pub struct Log {
    file: File,
    total: usize,
    tail: VecDeque<u8>,
}

impl Log {
    pub async fn create(path: &Path) -> Result<Self> {
        Ok(Self { file: File::create(path).await.map_err(Kind::Other.at(path))?, total: 0, tail: VecDeque::new() })
    }

    pub async fn write(&mut self, bytes: &[u8]) {
        let _ = self.file.write_all(&bytes[..bytes.len().min(HEAD_BYTES.saturating_sub(self.total))]).await;
        self.total += bytes.len();
        self.tail.extend(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }

    /// Returns the last few lines.
    pub async fn close(mut self) -> String {
        let tail = self.tail.make_contiguous();
        let unwritten = self.total.saturating_sub(HEAD_BYTES);
        if unwritten > tail.len() {
            let _ = self.file.write_all(format!("\n[{} bytes left out]\n", unwritten - tail.len()).as_bytes()).await;
        }
        let _ = self.file.write_all(&tail[tail.len().saturating_sub(unwritten)..]).await;
        let _ = self.file.flush().await;
        let text = String::from_utf8_lossy(&tail[tail.len().saturating_sub(QUOTED_BYTES)..]);
        let text = without_colours(&text);
        let lines: Vec<&str> = text.split(['\r', '\n']).filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n")
    }
}
