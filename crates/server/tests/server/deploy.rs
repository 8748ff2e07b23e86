//! What deploy/ assumes of the server. `tests/deploy.sh` goes much further, with the real programs.

use std::fs;
use std::path::Path;

use potsherd_harness::Port;

use crate::support::admin::Admin;
use crate::support::{SETUPS, Talk, client_after};

fn shipped(file: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy");
    fs::read_to_string(folder.join(file)).unwrap()
}

/// A file from a ConfigMap.
fn embedded(manifests: &str, name: &str) -> String {
    let (_, rest) = manifests.split_once(&format!("  {name}: |\n")).unwrap();
    rest.lines().map_while(|line| line.strip_prefix("    ")).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_manifests_start_a_member_that_has_the_dashboard_s_metrics() {
    let (manifests, root) = (shipped("kubernetes/cluster.yaml"), tempfile::tempdir().unwrap());
    let mount = |file: &str, text: &str| {
        let path = root.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text.replace("/etc/potsherd", root.path().to_str().unwrap())).unwrap();
        path
    };
    mount("secret/password", "sesame");
    mount("members/members.toml", &embedded(&manifests, "members.toml"));
    let settings = mount("settings/potsherd.toml", &embedded(&manifests, "potsherd.toml"));
    let builder = SETUPS[0].builder().config_file(settings).args(["--cluster-member-index", "0"]);
    let (server, admin) = Admin::start(builder);
    let mut client = client_after(&server, &["AUTH sesame", "SET b 1"]);
    client.check("GET foo", "-MOVED 12182 potsherd-1.potsherd-headless.<*>:6379");

    let silent = Port::reserve().unwrap().to_string();
    let builder = SETUPS[0].builder().args(["--replicaof", "127.0.0.1", &silent]);
    let (_replica, replica_admin) = Admin::start(builder);
    let metrics = admin.get("/metrics").1 + &replica_admin.get("/metrics").1;
    let queries = shipped("monitoring/dashboard.json") + &shipped("monitoring/alerts.yaml");
    let words = queries.split(|c: char| !c.is_ascii_alphanumeric() && !"_:".contains(c));
    let names: Vec<_> = words.filter(|word| word.starts_with("potsherd_")).collect();
    assert!(names.len() > 20);
    for name in names {
        assert!(metrics.contains(&format!("# TYPE {name} ")), "{name} is not in\n{metrics}");
    }
}
