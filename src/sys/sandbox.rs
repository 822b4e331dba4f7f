//! Decides, without trying, whether this process may create another: a seccomp filter can make
//! the attempt fatal.

use super::process::{self, field};

/// Why no helper may be started, if that is so.
pub fn forbids_processes() -> Option<&'static str> {
    // A filter can belong to one thread.
    let ours = process::proc_file(&format!("self/task/{}/status", process::thread()));
    let ours = if ours.is_empty() {
        process::proc_file("thread-self/status")
    } else {
        ours
    };
    if ours.is_empty() {
        return Some("/proc is not mounted");
    }
    if matches!(field(&ours, "Seccomp"), None | Some("0")) {
        return None;
    }
    let parent = match field(&ours, "PPid") {
        Some("0") | None => None,
        Some(parent) => Some(process::proc_file(&format!("{parent}/status"))),
    };
    let allowed = is_inherited(&ours, parent.as_deref(), in_container());
    (!allowed).then_some("this program has a seccomp filter of its own")
}

/// A parent that forked under the same filters shows that they allow it.
fn is_inherited(ours: &str, parent: Option<&str>, in_container: bool) -> bool {
    let filters = field(ours, "Seccomp_filters");
    // Before Linux 5.9 there is no count. An unprivileged process must set this flag to add one.
    let added_none = filters.is_some() || field(ours, "NoNewPrivs") == Some("0");
    match parent {
        Some(parent) => {
            added_none
                && field(parent, "Seccomp") == Some("2")
                && field(parent, "Seccomp_filters") == filters
        }
        // A container's first process has no parent to look at, and the runtime's one filter.
        None => added_none && in_container && matches!(filters, None | Some("1")),
    }
}

fn in_container() -> bool {
    let marks = [
        "/.dockerenv",
        "/run/.containerenv",
        "/run/secrets/kubernetes.io",
    ];
    marks.iter().any(|mark| std::path::Path::new(mark).exists())
}

#[cfg(test)]
mod tests {
    use super::is_inherited;

    const ONE: &str = "NoNewPrivs:\t0\nSeccomp:\t2\nSeccomp_filters:\t1\n";
    const TWO: &str = "NoNewPrivs:\t1\nSeccomp:\t2\nSeccomp_filters:\t2\n";

    #[test]
    fn a_containers_first_process_keeps_isolation_unless_it_added_a_filter() {
        assert!(is_inherited(ONE, None, true));
        assert!(!is_inherited(TWO, None, true));
        assert!(!is_inherited(ONE, None, false));
    }

    #[test]
    fn an_old_kernel_gives_evidence_only_where_no_filter_could_have_been_added() {
        let parent = Some("NoNewPrivs:\t0\nSeccomp:\t2\n");
        assert!(is_inherited("NoNewPrivs:\t0\nSeccomp:\t2\n", parent, false));
        assert!(!is_inherited(
            "NoNewPrivs:\t1\nSeccomp:\t2\n",
            parent,
            false
        ));
    }
}
