//! How much of the host's memory this process can still have.

/// What the system can still give, within a container's or a job's limit. No limit where it does not say.
pub(crate) fn free_memory() -> u64 {
    let Ok(mut system) = sysinfo::System::new() else { return u64::MAX };
    system.refresh_memory();
    // The process's own group, which a scheduler may have nested deep below the root.
    let limits = sysinfo::get_current_pid().ok().and_then(|pid| {
        let (only, nothing) =
            (sysinfo::ProcessesToUpdate::Some(&[pid]), sysinfo::ProcessRefreshKind::nothing());
        system.refresh_processes_specifics(only, false, nothing);
        system.process(pid)?.cgroup_limits()
    });
    let contained =
        limits.or(system.cgroup_limits()).map(|limits| limits.total_memory.saturating_sub(limits.rss));
    let own = |name: &str| std::fs::read_to_string(format!("/proc/self/{name}")).unwrap_or_default();
    let allowed = within_ulimit(&own("limits"), &own("status"));
    contained.into_iter().chain(allowed).fold(system.available_memory(), u64::min)
}

/// The bytes that `ulimit -v` and `ulimit -d` leave, from Linux's two tables on a process.
fn within_ulimit(limits: &str, status: &str) -> Option<u64> {
    let number = |table: &str, row: &str| {
        table.lines().find_map(|line| line.strip_prefix(row))?.split_whitespace().next()?.parse::<u64>().ok()
    };
    let left = |(limit, used)| Some(number(limits, limit)?.saturating_sub(1024 * number(status, used)?));
    [("Max address space", "VmSize:"), ("Max data size", "VmData:")].into_iter().filter_map(left).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tighter_limit_counts_less_what_is_used() {
        let left = |space: &str, data: &str| {
            let limits = format!(
                "Max data size  {data}  unlimited  bytes\nMax address space  {space}  unlimited  bytes"
            );
            within_ulimit(&limits, "VmSize:\t  3 kB\nVmData:\t  1 kB\n")
        };
        assert_eq!(left("unlimited", "unlimited"), None);
        assert_eq!(
            [left("5000", "unlimited"), left("5000", "2000"), left("9", "2000")],
            [1928, 976, 0].map(Some)
        );
    }
}
