//! CPU and memory limits from cgroups, versions 1 and 2.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// The folders of the process's cgroups and their visible ancestors, in every hierarchy.
///
/// The two versions use different file names, so each folder can be asked for both.
pub(crate) struct Cgroups {
    folders: Vec<PathBuf>,
}

/// A line of `/proc/self/mountinfo` for a cgroup file system.
struct Mount<'a> {
    /// The cgroup that appears at the mount point. In a container it is often the process's own.
    top: PathBuf,
    point: PathBuf,
    /// The options, which name the controllers, in version 1; `None` in version 2.
    options: Option<&'a str>,
}

impl<'a> Mount<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (location, file_system) = line.split_once(" - ")?;
        let options = match file_system.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup", _, options] => Some(options),
            ["cgroup2", ..] => None,
            _ => return None,
        };
        let unescape = |path: &str| path.replace("\\040", " ").replace("\\134", "\\").into();
        let mut paths = location.split(' ').skip(3).map(unescape);
        Some(Self { top: paths.next()?, point: paths.next()?, options })
    }

    /// The process's cgroup in this hierarchy, from the text of `/proc/self/cgroup`.
    fn own_cgroup<'b>(&self, memberships: &'b str) -> Option<&'b Path> {
        memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            let is_this_hierarchy = match self.options {
                Some(options) => controllers.split(',').all(|c| options.split(',').any(|o| o == c)),
                None => controllers.is_empty(),
            };
            is_this_hierarchy.then_some(Path::new(path))
        })
    }
}

impl Cgroups {
    /// `root` is the root of the file system, which tests replace.
    pub(crate) fn of_this_process(root: &Path) -> Self {
        let memberships = read(root, "proc/self/cgroup");
        let mut folders = Vec::new();
        for mount in read(root, "proc/self/mountinfo").lines().filter_map(Mount::parse) {
            let Some(own) = mount.own_cgroup(&memberships) else { continue };
            // A mount may show some other part of the hierarchy, whose limits are not ours.
            let Ok(below_top) = own.strip_prefix(&mount.top) else { continue };
            if below_top.components().any(|part| part == Component::ParentDir) {
                continue;
            }
            let point = root.join(mount.point.strip_prefix("/").unwrap_or(&mount.point));
            folders.extend(below_top.ancestors().map(|cgroup| point.join(cgroup)));
        }
        Self { folders }
    }

    pub(crate) fn cpu_quota(&self) -> Option<f64> {
        let quotas = self.folders.iter().flat_map(|folder| {
            let version_1 = read(folder, "cpu.cfs_quota_us") + &read(folder, "cpu.cfs_period_us");
            [cores(&version_1), cores(&read(folder, "cpu.max"))]
        });
        quotas.flatten().min_by(f64::total_cmp)
    }

    pub(crate) fn memory_limit(&self) -> Option<u64> {
        let limits = self.folders.iter().flat_map(|folder| {
            // Version 1 also reports the limit of ancestors that a container cannot see.
            let inherited = read(folder, "memory.stat")
                .lines()
                .find_map(|line| line.strip_prefix("hierarchical_memory_limit ")?.parse().ok());
            // Past `memory.high` the kernel stalls the process, which is no better for a cache.
            let own = ["memory.limit_in_bytes", "memory.max", "memory.high"];
            own.map(|file| read(folder, file).trim().parse().ok()).into_iter().chain([inherited])
        });
        limits.flatten().min()
    }
}

/// A file that is missing sets no limit.
fn read(folder: &Path, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(folder.join(file)).unwrap_or_default()).into_owned()
}

/// Divides a quota by its period. "No quota" is `max` or `-1`, which do not parse.
fn cores(quota_and_period: &str) -> Option<f64> {
    let mut numbers = quota_and_period.split_whitespace().map(|word| word.parse::<u64>().ok());
    Some(numbers.next()?? as f64 / numbers.next()?? as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    const V2_MOUNT: &str = "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";

    fn limits(own: &str, mounts: &str, files: &[(&str, &str)]) -> (Option<f64>, Option<u64>) {
        let root = tempfile::tempdir().unwrap();
        let write = |path: PathBuf, text: &str| {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        };
        write(root.path().join("proc/self/cgroup"), own);
        write(root.path().join("proc/self/mountinfo"), mounts);
        for (path, text) in files {
            write(root.path().join("sys/fs/cgroup").join(path), text);
        }
        let cgroups = Cgroups::of_this_process(root.path());
        (cgroups.cpu_quota(), cgroups.memory_limit())
    }

    #[test]
    fn version_2_takes_the_tightest_ancestor() {
        let files = [
            ("a/cpu.max", "150000 100000"),
            ("a/memory.max", "9000"),
            ("a/b/cpu.max", "400000 100000"),
            ("a/b/memory.high", "5000"),
            ("a/b/c/cpu.max", "max 100000"),
            ("a/b/c/memory.max", "max"),
            ("other/memory.max", "1"),
        ];
        assert_eq!(limits("0::/a/b/c", V2_MOUNT, &files), (Some(1.5), Some(5000)));
    }

    #[test]
    fn version_2_in_a_cgroup_namespace() {
        let files = [("cpu.max", "50000 100000"), ("memory.max", "4096")];
        assert_eq!(limits("0::/", V2_MOUNT, &files), (Some(0.5), Some(4096)));
        assert_eq!(limits("0::/../elsewhere", V2_MOUNT, &files), (None, None));
    }

    #[test]
    fn version_1_in_a_container() {
        let own = "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/";
        let mounts = "\
            1 0 0:1 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n\
            2 0 0:2 /docker/abc /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct";
        let files = [
            ("cpu,cpuacct/cpu.cfs_quota_us", "200000"),
            ("cpu,cpuacct/cpu.cfs_period_us", "100000"),
            ("memory/memory.limit_in_bytes", "8192"),
            ("memory/memory.stat", "cache 0\nhierarchical_memory_limit 4096"),
        ];
        assert_eq!(limits(own, mounts, &files), (Some(2.0), Some(4096)));
    }

    #[test]
    fn version_1_follows_each_controller_to_its_own_cgroup() {
        let own = "4:memory:/m/n\n3:cpuset:/m\n1:cpu:/c";
        let mounts = "\
            1 0 0:1 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n\
            2 0 0:2 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu";
        let files = [
            ("cpu/c/cpu.cfs_quota_us", "-1"),
            ("cpu/c/cpu.cfs_period_us", "100000"),
            ("cpu/m/cpu.cfs_quota_us", "1000"),
            ("cpu/m/cpu.cfs_period_us", "100000"),
            ("memory/m/memory.limit_in_bytes", "8192"),
            ("memory/m/n/memory.limit_in_bytes", "9223372036854771712"),
        ];
        assert_eq!(limits(own, mounts, &files), (None, Some(8192)));
    }

    #[test]
    fn no_cgroups_no_limits() {
        assert_eq!(limits("", "1 0 8:1 / / rw - ext4 /dev/sda1 rw", &[]), (None, None));
    }
}
