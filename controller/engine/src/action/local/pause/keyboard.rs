//! The terminal during a pause, on which Ctrl-C is a key like any other.

use std::io::stdin;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

/// It puts the terminal's settings back when it is dropped.
pub struct Keyboard {
    original: Termios,
}

pub enum Typed {
    Text(String),
    Interrupt,
    /// Ctrl-D, or the terminal has gone.
    End,
}

impl Keyboard {
    /// `None` without a terminal, and for a run in the background.
    pub fn open() -> Option<Self> {
        let is_in_front = termios::tcgetpgrp(stdin()).ok()? == rustix::process::getpgrp();
        Some(Self { original: termios::tcgetattr(stdin()).ok().filter(|_| is_in_front)? })
    }

    /// From now on, [`Self::read`] gives whole lines. What was typed ahead is dropped, since it answers nothing.
    pub fn expect_line(&self, echo: bool) {
        self.set(|settings| {
            settings.special_codes[SpecialCodeIndex::VEOL] = self.interrupt_key();
            settings.local_modes.set(LocalModes::ECHO, echo);
        });
    }

    /// From now on, [`Self::read`] gives single keys.
    pub fn expect_key(&self) {
        self.set(|settings| {
            settings.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
            settings.special_codes[SpecialCodeIndex::VMIN] = 1;
        });
    }

    fn set(&self, change: impl FnOnce(&mut Termios)) {
        let mut settings = self.original.clone();
        settings.local_modes.remove(LocalModes::ISIG);
        change(&mut settings);
        _ = termios::tcsetattr(stdin(), OptionalActions::Flush, &settings);
    }

    fn interrupt_key(&self) -> u8 {
        self.original.special_codes[SpecialCodeIndex::VINTR]
    }

    /// `None` if nothing is waiting.
    pub fn read(&self) -> Option<Typed> {
        let (input, mut line) = (stdin(), [0; 4096]);
        poll(&mut [PollFd::new(&input, PollFlags::IN)], Some(&Timespec::default())).ok().filter(|ready| *ready > 0)?;
        let length = rustix::io::read(&input, &mut line).unwrap_or(0);
        Some(match line[..length].contains(&self.interrupt_key()) {
            true => Typed::Interrupt,
            false if length == 0 => Typed::End,
            false => Typed::Text(String::from_utf8_lossy(&line[..length]).trim_end_matches(['\r', '\n']).into()),
        })
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        _ = termios::tcsetattr(stdin(), OptionalActions::Now, &self.original);
    }
}
