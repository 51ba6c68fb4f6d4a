//! Processes, folders and tasks that do not outlive the test, however it ends.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::Write,
    net::{Ipv4Addr, TcpListener},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use tokio::task::JoinHandle;

use crate::eventually;

/// A shell that runs `action` if this process dies without having dismissed it. It waits on a pipe,
/// so it also works after SIGKILL; it has its own process group, so Ctrl-C does not reach it.
struct Cleanup(Child);

impl Cleanup {
    fn arrange(action: &str, subject: impl AsRef<OsStr>) -> Self {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &format!("read -r _ || {{ {action}; }}"), "cleanup"])
            .arg(subject)
            .process_group(0);
        Self(
            shell
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        )
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        let _ = self.0.stdin.take().map(|mut pipe| pipe.write_all(b"dismissed\n"));
        let _ = self.0.wait();
    }
}

/// A temporary folder, in memory where the machine offers that.
pub struct Scratch {
    folder: tempfile::TempDir,
    _cleanup: Cleanup,
}

impl Scratch {
    /// Makes the folder.
    pub fn new() -> Self {
        let memory = Path::new("/dev/shm");
        Self::within(&if memory.is_dir() {
            memory.to_owned()
        } else {
            std::env::temp_dir()
        })
    }

    /// Makes the folder in `parent`.
    pub fn within(parent: &Path) -> Self {
        let folder = tempfile::Builder::new().prefix("sextet-").tempdir_in(parent).unwrap();
        // The pause lets the processes that write there be killed first.
        Self {
            _cleanup: Cleanup::arrange(r#"sleep 1; rm -rf -- "$1""#, folder.path()),
            folder,
        }
    }

    /// The path of `name` in the folder.
    pub fn join(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file in the folder and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        fs::write(&path, contents).unwrap();
        path
    }
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

/// A child process that is killed when dropped. If the test is failing, its last output is printed.
pub struct Process {
    name: String,
    child: Child,
    cleanup: Option<Cleanup>,
    scratch: Scratch,
}

impl Process {
    /// Starts `command`, capturing both its outputs. It cannot see the user's own kubeconfig.
    pub fn spawn(command: &mut Command) -> Self {
        let name = Path::new(command.get_program())
            .file_name()
            .unwrap()
            .to_string_lossy()
            .into_owned();
        let scratch = Scratch::new();
        let capture = |name| File::create(scratch.join(name)).unwrap();
        if !command.get_envs().any(|(name, _)| name == "KUBECONFIG") {
            command.env("KUBECONFIG", scratch.join("no-kubeconfig"));
        }
        let child = command
            .stdin(Stdio::null())
            .stdout(capture("stdout"))
            .stderr(capture("stderr"))
            .spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        let cleanup = Some(Cleanup::arrange(r#"kill -9 "$1""#, child.id().to_string()));
        Self {
            name,
            child,
            cleanup,
            scratch,
        }
    }

    /// Runs `command` to its end, and returns its standard output. Panics unless it succeeds.
    pub async fn output(command: &mut Command) -> String {
        let mut process = Self::spawn(command);
        let status = process.wait_within(crate::PATIENCE * 4).await;
        assert!(status.success(), "{command:?} ended with {status}");
        process.stdout()
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends a signal.
    pub fn signal(&self, signal: Signal) {
        assert!(self.cleanup.is_some(), "{} has ended already", self.name);
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Ends it at once.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        self.cleanup = None;
        let _ = self.child.wait();
    }

    /// How it ended, if it has.
    pub fn status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().unwrap();
        // From here on the id may be another process's.
        self.cleanup.take_if(|_| status.is_some());
        status
    }

    /// Waits for it to end.
    pub async fn wait(&mut self) -> ExitStatus {
        eventually(&format!("{} to end", self.name), async || self.status()).await
    }

    /// Like [`wait`](Self::wait), for what takes longer.
    pub async fn wait_within(&mut self, patience: Duration) -> ExitStatus {
        crate::eventually_within(patience, &format!("{} to end", self.name), async || self.status()).await
    }

    /// What it has printed so far.
    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    /// What it has logged so far.
    pub fn stderr(&self) -> String {
        self.read("stderr")
    }

    /// Shows the end of its output, to help explain a failure.
    pub fn print_last_output(&self) {
        let output = self.stdout() + &self.stderr();
        let lines: Vec<&str> = output.lines().collect();
        eprintln!(
            "--- last output of {}\n{}",
            self.name,
            lines[lines.len().saturating_sub(15)..].join("\n")
        );
    }

    /// The most memory that it has had resident, in KiB.
    pub fn peak_memory(&self) -> u64 {
        self.kibibytes("VmHWM:")
    }

    /// Its resident heap and stacks, in KiB. The program's pages are left out: the kernel evicts
    /// them at will, which would hide a leak.
    pub fn anonymous_memory(&self) -> u64 {
        self.kibibytes("RssAnon:")
    }

    /// The processor time that it has used, its own and the kernel's for it.
    pub fn cpu_time(&self) -> Duration {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.id())).unwrap();
        // Fields 14 and 15, in hundredths of a second. The name before them may hold spaces.
        let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
        ticks
            .map(|ticks| Duration::from_millis(10) * ticks.parse::<u32>().unwrap())
            .sum()
    }

    fn kibibytes(&self, field: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        // A process that has just ended has no memory.
        let line = status.lines().find_map(|line| line.strip_prefix(field));
        line.map_or(0, |line| line.trim().trim_end_matches(" kB").parse().unwrap())
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.scratch.join(name)).unwrap_or_default()).into_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            self.print_last_output();
        }
    }
}

/// Runs `command` to its end, and returns its exit code and both its outputs.
pub async fn run(command: &mut Command) -> (i32, String) {
    let mut process = Process::spawn(command);
    (
        process.wait().await.code().unwrap(),
        process.stdout() + &process.stderr(),
    )
}

/// A task that is aborted when dropped.
pub struct Task<T = ()>(JoinHandle<T>);

impl<T: Send + 'static> Task<T> {
    /// Starts `work`.
    pub fn spawn(work: impl Future<Output = T> + Send + 'static) -> Self {
        Self(tokio::spawn(work))
    }

    /// Whether it has ended.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// Waits for its result, and passes on its panic.
    pub async fn join(mut self) -> T {
        let outcome = tokio::time::timeout(crate::PATIENCE, &mut self.0)
            .await
            .expect("the task did not end");
        outcome.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// A free loopback port, for a program that cannot report which one it was given.
///
/// It is below the range that the kernel hands out, so no outgoing connection takes it meanwhile.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| AtomicU32::new(fastrand::u32(..20_000)));
    let candidate = || u16::try_from(10_000 + NEXT.fetch_add(1, Ordering::Relaxed) % 20_000).unwrap();
    std::iter::repeat_with(candidate)
        .find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok())
        .unwrap()
}
