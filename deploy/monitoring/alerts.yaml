# Prometheus rules for the admin port's metrics.
groups:
  - name: potsherd
    rules:
      - record: instance:potsherd_evictions:rate10m
        expr: rate(potsherd_evicted_keys_total[10m])

      - record: instance:potsherd_hit_ratio:rate10m
        expr: |
          rate(potsherd_keyspace_hits_total[10m])
            / (rate(potsherd_keyspace_hits_total[10m]) + rate(potsherd_keyspace_misses_total[10m]))

      # Among a handful of keys, the share means nothing.
      - record: instance:potsherd_keys_without_ttl:ratio
        expr: |
          1 - sum without (db) (potsherd_db_expires) / (sum without (db) (potsherd_db_keys) > 1000)

      - alert: PotsherdDown
        expr: up == 0 and last_over_time(potsherd_shards[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is down, or has a stuck shard."

      - alert: PotsherdEvictionsCostHits
        expr: |
          instance:potsherd_evictions:rate10m > 1 + 1.5 * instance:potsherd_evictions:rate10m offset 1h
            and
          instance:potsherd_hit_ratio:rate10m < instance:potsherd_hit_ratio:rate10m offset 1h - 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} evicts more and hits less than an hour ago: the working set no longer fits."

      - alert: PotsherdKeysWithoutTtlGrowing
        expr: |
          instance:potsherd_keys_without_ttl:ratio > instance:potsherd_keys_without_ttl:ratio offset 6h + 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "On {{ $labels.instance }}, the share of keys that never expire has risen by ten points in six hours."

      - alert: PotsherdMemoryNearlyFull
        expr: |
          potsherd_used_memory / (potsherd_maxmemory_for_keys > 0) > 0.9
            and ignoring (maxmemory_policy)
          potsherd_maxmemory_policy_info{maxmemory_policy="noeviction"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is near maxmemory, and may not evict."

      - alert: PotsherdRefusingWrites
        expr: rate(potsherd_errorstat_count_total{error="OOM"}[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no memory for writes."

      - alert: PotsherdRefusingConnections
        expr: increase(potsherd_rejected_connections_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} turns clients away, for maxclients or protected mode."

      - alert: PotsherdSaveFailed
        expr: potsherd_rdb_last_bgsave_status_info{rdb_last_bgsave_status="err"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} could not save its last snapshot, and may refuse writes."

      - alert: PotsherdReplicaCutOff
        expr: potsherd_master_link_status_info{master_link_status="down"}
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no link to its primary, and its data is growing old."

      # These labels must tell one cluster from another.
      - alert: PotsherdSlotsNotCovered
        expr: sum by (job, namespace, app_kubernetes_io_instance) (potsherd_cluster_slots_owned) != 16384
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A member of the cluster is missing, or the members have different lists."
