//! The commands that write. Each makes one request, and then follows what the controller makes of it.

mod etcd;
mod pause;
mod rotation;
mod wait;

pub(crate) use self::{
    etcd::{BackupFlags, RestoreFlags, backup, restore},
    pause::{PauseFlags, ResumeFlags, pause, resume},
    rotation::{RotateFlags, rotate_key},
};
