//! What a process has used, from Linux's /proc.

// Each of the two benchmarks uses only a part.
#![allow(dead_code)]

use std::{fs, time::Duration};

use nix::{time::clock_getcpuclockid, unistd::Pid};

#[derive(Clone, Copy)]
pub struct Usage(pub u32);

impl Usage {
    fn megabytes(self, field: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0)).unwrap();
        let kibibytes = status
            .lines()
            .find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB"))
            .unwrap();
        kibibytes.parse::<f64>().unwrap() * 1024.0 / 1e6
    }

    /// Resident memory, in MB.
    pub fn memory(self) -> f64 {
        self.megabytes("VmRSS:")
    }

    /// The part of that which is the program's and its libraries' files, which the kernel can drop and read again.
    pub fn files(self) -> f64 {
        self.megabytes("RssFile:")
    }

    /// The most resident memory since the start or [`Self::reset_peak`], in MB.
    pub fn peak(self) -> f64 {
        self.megabytes("VmHWM:")
    }

    pub fn reset_peak(self) {
        fs::write(format!("/proc/{}/clear_refs", self.0), "5").unwrap();
    }

    /// Time on a CPU, user and system, with that of the threads that have ended. Finer than the clock ticks in `stat`.
    pub fn cpu(self) -> Duration {
        clock_getcpuclockid(Pid::from_raw(self.0.cast_signed()))
            .unwrap()
            .now()
            .unwrap()
            .into()
    }

    pub fn file_descriptors(self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.0))
            .unwrap()
            .count()
    }
}
