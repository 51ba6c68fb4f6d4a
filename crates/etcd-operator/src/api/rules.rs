//! What the API server refuses. [`Cluster::new`](crate::Cluster::new) checks as much, for what was stored without.
//!
//! `defragmentSchedule` and the stores that upstream has get no rule. A Proxy passes them on unchecked, and a
//! mistake in them must not keep its datastore from starting.

use kube_utils::crd::Validation;

/// Where [`LABEL_VALUE`](kube_utils::crd::LABEL_VALUE) applies.
pub(super) const LABEL_VALUES: [&str; 2] = [
    "spec.template.metadata.labels.*",
    "spec.volumeClaimTemplate.metadata.labels.*",
];

const NAME: &str = "'^[a-z][-a-z0-9]{0,52}$'";
/// The API server prices a pattern by its length, and the exact one of keys would be too dear.
const KEY: &str = r"([-a-z0-9.]+/)?\\w[-\\w.]{0,62}";
const CRON_WANTED: &str = "write five cron fields in UTC, such as 0 3 * * *: minute 0-59, hour 0-23, day 1-31, month 1-12 \
                           and weekday 0-7; or @hourly, @daily, @weekly, @monthly or @yearly";
const TIME_WANTED: &str = "write a number with a unit (ms, s, m, h, d, w), such as 12h or 30d";

pub(super) fn of_cluster() -> Vec<Validation> {
    let basics = [
        Validation::of(
            "",
            format!("self.metadata.name.matches({NAME})"),
            "choose a name of at most 53 letters, digits and dashes that starts with a letter, as its Services need",
        )
        .reading(&["metadata.name"]),
        Validation::of(
            "spec.members",
            "self >= 1 && self <= 99",
            "write a number from 1 to 99, such as 3",
        ),
        Validation::of(
            "spec.version",
            r"self.size() <= 63 && self.matches('^(v[0-9]+[.][0-9]+[.][0-9]+(-[-\\w.]*[A-Za-z0-9])?)?$')",
            "write the tag of an etcd image, such as v3.6.17",
        ),
        Validation::of(
            "spec.version",
            "!self.matches('^v([0-2]|3[.][0-3])[.]')",
            "write v3.4.0 or later, since members join as learners",
        ),
        Validation::of(
            "spec.imageRepository",
            r"self.trim().size() <= 255 && self.trim().matches('^([-\\w./:\\[\\]]*/)?[-\\w.\\[\\]]*$')",
            "write an image without a tag or a digest; the tag is spec.version",
        ),
        Validation::of("spec.caRotation.overlap", is_time("self"), TIME_WANTED),
    ];
    [
        basics.into(),
        claims(),
        resources(),
        metadata(),
        confinement(),
        tuning(),
        backups(),
        initial_data(),
    ]
    .concat()
}

pub(super) fn of_backup() -> Vec<Validation> {
    vec![cluster_name()]
}

pub(super) fn of_restore() -> Vec<Validation> {
    let names_data = Validation::across(
        "spec.to",
        &format!(
            "{} || {} || has(self.revision) || has(self.time)",
            gives("backupName"),
            gives("path")
        ),
        "give a backupName, a path, a revision or a time",
    );
    [vec![cluster_name(), names_data], restore_point("spec.to")].concat()
}

fn cluster_name() -> Validation {
    Validation::of(
        "spec.clusterName",
        format!("self.matches({NAME})"),
        "write the name of an EtcdCluster in this namespace, and nothing else",
    )
}

fn claims() -> Vec<Validation> {
    const CLAIM: &str = "spec.volumeClaimTemplate";
    vec![
        Validation::across(
            "spec",
            "!(self.?emptyDir.orValue(false) && has(self.volumeClaimTemplate))",
            "give emptyDir or a volumeClaimTemplate, and not both",
        ),
        Validation::across(
            CLAIM,
            "has(self.spec) && has(self.spec.accessModes) && self.spec.accessModes.size() > 0",
            "give spec.accessModes, such as [ReadWriteOnce]",
        ),
        Validation::across(
            CLAIM,
            "self.?spec.resources.requests.storage.hasValue()",
            "give spec.resources.requests.storage, such as 8Gi",
        ),
        Validation::of(
            "spec.volumeClaimTemplate.spec.resources.requests",
            format!("!('storage' in self) || {}", is_amount("self['storage']")),
            "write storage as a size such as 8Gi or 8G, with no B",
        ),
    ]
}

fn resources() -> Vec<Validation> {
    let sizes = [
        "spec.resources.limits.memory",
        "spec.resources.requests.memory",
        "spec.resources.limits.ephemeral-storage",
        "spec.resources.requests.ephemeral-storage",
    ];
    let wanted = "write a size such as 512Mi, 1Gi or 1G, with no B";
    sizes.map(|path| Validation::of(path, is_amount("self"), wanted)).into()
}

fn metadata() -> Vec<Validation> {
    let keys = |path, flags: &str| {
        Validation::of(
            path,
            format!("self.size() <= 1000 && self.all(key, key.matches('{flags}^{KEY}$'))"),
            "write at most 1000 keys, each like team or example.com/team",
        )
    };
    vec![
        keys("spec.template.metadata.labels", ""),
        keys("spec.template.metadata.annotations", "(?i)"),
        keys("spec.volumeClaimTemplate.metadata.labels", ""),
        keys("spec.volumeClaimTemplate.metadata.annotations", "(?i)"),
    ]
}

fn confinement() -> Vec<Validation> {
    let confined = |rule, remedy: &str| {
        Validation::across(
            "spec.template.spec.securityContext",
            rule,
            &format!("{remedy}, since members stay within Pod Security restricted"),
        )
    };
    vec![
        Validation::of(
            "spec.template.spec.priorityClassName",
            "!self.startsWith('system-')",
            "name a class that is not one of Kubernetes' own",
        ),
        confined(
            "self.?runAsUser.orValue(1) != 0 && self.?runAsNonRoot.orValue(true)",
            "run as another user than root",
        ),
        confined(
            "self.?seccompProfile.type.orValue('') != 'Unconfined' && self.?appArmorProfile.type.orValue('') != 'Unconfined'",
            "write RuntimeDefault or Localhost for Unconfined",
        ),
        confined(
            "!has(self.seLinuxOptions) || !(has(self.seLinuxOptions.user) || has(self.seLinuxOptions.role) || has(self.seLinuxOptions.type))",
            "give seLinuxOptions only a level",
        ),
        confined(
            "(!has(self.sysctls) || self.sysctls.size() == 0) && !has(self.windowsOptions)",
            "leave out sysctls and windowsOptions",
        ),
    ]
}

fn tuning() -> Vec<Validation> {
    // CEL reads only Go's spelling of a time. The operator judges the others.
    let is_go = |text: &str| format!("{text}.matches('^[0-9]{{1,6}}([.][0-9]+)?(ms|s|m|h)$')");
    let (heartbeat, election) = ("self.heartbeatInterval", "self.electionTimeout");
    let holds = |text: &str, limit: &str| format!("(!{} || duration({text}) {limit})", is_go(text));
    let five_heartbeats = vec![format!("duration({heartbeat})"); 5].join(" + ");
    let by_revision = "self.?autoCompactionMode.orValue('') == 'revision'";
    let retention = "self.autoCompactionRetention";
    vec![
        Validation::of(
            "spec.etcd.quotaBackendBytes",
            "type(self) == int ? self >= 16777216 && self <= 34359738368 : isQuantity(self.trim()) \
             && !quantity(self.trim()).isLessThan(quantity('16Mi')) && !quantity(self.trim()).isGreaterThan(quantity('32Gi'))",
            "write a size from 16Mi to 32Gi, such as 4Gi",
        ),
        Validation::across(
            "spec.etcd",
            &format!(
                "!({by_revision}) || has({retention}) \
                 && (type({retention}) == int ? {retention} >= 0 : {retention}.trim().matches('^[+]?[0-9]+$'))"
            ),
            "in the mode revision, write a number of revisions for autoCompactionRetention",
        ),
        Validation::across(
            "spec.etcd",
            &format!(
                "{by_revision} || !has({retention}) || (type({retention}) == int ? {retention} == 0 : {})",
                is_time(retention)
            ),
            "write a time such as 1h for autoCompactionRetention, or set autoCompactionMode to revision",
        ),
        Validation::of(
            "spec.etcd.heartbeatInterval",
            is_time("self"),
            "write a time such as 100ms",
        ),
        Validation::of(
            "spec.etcd.heartbeatInterval",
            format!("self != '0' && {}", holds("self", ">= duration('1ms')")),
            "write at least 1ms",
        ),
        Validation::of("spec.etcd.electionTimeout", is_time("self"), "write a time such as 1s"),
        Validation::of(
            "spec.etcd.electionTimeout",
            format!("self != '0' && {}", holds("self", "<= duration('50s')")),
            "write at most 50s, and more than 0",
        ),
        Validation::across(
            "spec.etcd",
            &format!(
                "has({heartbeat}) ? (has({election}) ? !{} || {} : {}) : !has({election}) || {}",
                is_go(heartbeat),
                holds(election, &format!(">= {five_heartbeats}")),
                holds(heartbeat, "<= duration('200ms')"),
                holds(election, ">= duration('500ms')"),
            ),
            "write an electionTimeout of at least five times heartbeatInterval; by default they are 1s and 100ms",
        ),
    ]
}

fn backups() -> Vec<Validation> {
    let one_store = |path| {
        Validation::across(
            path,
            "!has(self.s3) || !has(self.minio) && !has(self.gcs)",
            "give s3 without minio or gcs",
        )
    };
    vec![
        Validation::of("spec.backup.schedule", is_schedule(), CRON_WANTED),
        Validation::of("spec.backup.verifySchedule", is_schedule(), CRON_WANTED),
        Validation::of("spec.backup.maxAge", is_time("self"), TIME_WANTED),
        Validation::across(
            "spec.backup",
            "!has(self.schedule) || self.schedule.trim() == '' || self.?intervalInSeconds.orValue(0) <= 0",
            "give a schedule or intervalInSeconds, and not both",
        ),
        one_store("spec.backup.storage"),
        one_store("spec.backup.initialData.storage"),
        Validation::across(
            "spec.backup.storage.s3",
            "self.?bucket.orValue('') != ''",
            "name a bucket",
        ),
    ]
}

fn initial_data() -> Vec<Validation> {
    const DATA: &str = "spec.backup.initialData";
    let is_named = gives("backupName");
    let is_elsewhere = format!("({} || has(self.storage))", gives("clusterName"));
    let names_a_store = |storage: &str| {
        ["minio", "gcs", "s3"]
            .map(|it| format!("{storage}.{it}.hasValue()"))
            .join(" || ")
    };
    let own = vec![
        Validation::across(
            DATA,
            &format!(
                "self.from != 'Empty' || !({is_named} || {} || has(self.revision) || has(self.time) || {is_elsewhere})",
                gives("path")
            ),
            "write from: Backup, or leave out the other fields",
        ),
        Validation::across(
            DATA,
            &format!("!({is_named} && {is_elsewhere})"),
            "leave out clusterName and storage, which a backupName gives by itself",
        ),
        Validation::of(
            "spec.backup.initialData.clusterName",
            "self.matches('^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$')",
            "write the name that the other EtcdCluster has or had",
        ),
        Validation::across(
            "spec.backup",
            &format!(
                "self.?initialData.from.orValue('') != 'Backup' || self.initialData.?backupName.orValue('') != '' \
                 || (has(self.initialData.storage) ? {} : {})",
                names_a_store("self.initialData.?storage"),
                names_a_store("self.?storage")
            ),
            "give initialData a backupName, or name a store in storage or initialData.storage",
        ),
    ];
    [own, restore_point(DATA)].concat()
}

fn restore_point(path: &'static str) -> Vec<Validation> {
    vec![
        Validation::across(
            path,
            &format!("!({} && has(self.path) && self.path.trim() != '')", gives("backupName")),
            "give a backupName or a path, and not both",
        ),
        Validation::across(
            path,
            "!(has(self.revision) && has(self.time))",
            "give a revision or a time, and not both",
        ),
        Validation::across(path, "self.?revision.orValue(1) >= 1", "write a revision of at least 1"),
    ]
}

fn gives(field: &str) -> String {
    format!("self.?{field}.orValue('') != ''")
}

fn is_amount(value: &str) -> String {
    format!("(type({value}) == int ? {value} >= 0 : isQuantity({value}.trim()) && !{value}.startsWith('-'))")
}

/// It knows the words, and the numbers that each field can have. The operator judges how they are put together.
fn is_schedule() -> String {
    let field = |numbers: &str, more: &str| format!(r"([-,*]|/\\d+|\\b0*({numbers})\\b{more})+");
    let days = r"[1-9]|[12]\\d|3[01]";
    let fields = [
        field(r"[1-5]?\\d", ""),
        field(r"1?\\d|2[0-3]", ""),
        field(days, &format!(r"|[?LW]|\\b0*({days})W")),
        field("[1-9]|1[0-2]", "|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"),
        field("[0-7]", r"|[?+#L]|\\b[0-7]L|sun|mon|tue|wed|thu|fri|sat"),
    ];
    let fields = fields.join(r"\\s+");
    format!("self.trim().matches('(?i)^(@(hourly|daily|weekly|monthly|yearly|annually)|{fields})?$')")
}

/// It lets through every spelling that the operator reads, such as `1h 30m`, `2 weeks` and `PT5M`, and few others.
fn is_time(text: &str) -> String {
    format!(
        r"{text}.trim().matches('^(0|[+]?([Pp].+|([0-9][0-9.,]*\\s*[wdhmsuµn][a-z]*,?\\s*)*([0-9]+:[0-9:.,]+)?))$') && !{text}.contains('mo')"
    )
}
