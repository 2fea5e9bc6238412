//! What `/proc` says about a process and the programs that it has started.

use rustix::process::{Pid, Signal, kill_process};

fn read(pid: Pid, name: &str) -> String {
    std::fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default()
}

/// Each thread has its own list of children. cargo, for one, starts rustc from a second thread.
fn children(pid: Pid) -> Vec<Pid> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task"));
    let mut children = Vec::new();
    for thread in threads.into_iter().flatten().flatten() {
        let list = read(
            pid,
            &format!("task/{}/children", thread.file_name().display()),
        );
        let numbers = list.split_ascii_whitespace().flat_map(str::parse);
        children.extend(numbers.filter_map(Pid::from_raw));
    }
    children
}

/// The memory that a process and its descendants use.
pub fn resident_bytes(pid: Pid) -> u64 {
    let pages = read(pid, "statm")
        .split(' ')
        .nth(1)
        .and_then(|pages| pages.parse().ok());
    pages.unwrap_or(0) * rustix::param::page_size() as u64
        + children(pid).into_iter().map(resident_bytes).sum::<u64>()
}

/// Kills a process and its descendants, such as a compiler's driver and its `-cc1`.
pub fn kill_tree(pid: Pid) {
    // A stopped process starts no child while its children are listed.
    _ = kill_process(pid, Signal::STOP);
    children(pid).into_iter().for_each(kill_tree);
    _ = kill_process(pid, Signal::KILL);
}
