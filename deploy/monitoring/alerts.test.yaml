# promtool test rules alerts.test.yaml
# In each test, "bad" must fire and the others must not.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'potsherd_evicted_keys_total{instance="bad"}', values: 0x90 6000+6000x40}
      - {series: 'potsherd_keyspace_hits_total{instance="bad"}', values: 0+900x90 81600+600x40}
      - {series: 'potsherd_keyspace_misses_total{instance="bad"}', values: 0+100x90 9400+400x40}
      - {series: 'potsherd_evicted_keys_total{instance="still-hits"}', values: 0x90 6000+6000x40}
      - {series: 'potsherd_keyspace_hits_total{instance="still-hits"}', values: 0+900x131}
      - {series: 'potsherd_keyspace_misses_total{instance="still-hits"}', values: 0+100x131}
      - {series: 'potsherd_evicted_keys_total{instance="steady"}', values: 0+6000x131}
      - {series: 'potsherd_keyspace_hits_total{instance="steady"}', values: 0+900x90 81600+600x40}
      - {series: 'potsherd_keyspace_misses_total{instance="steady"}', values: 0+100x90 9400+400x40}
    promql_expr_test:
      - &one_fires
        expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 130m
        exp_samples:
          - {labels: '{alertname="PotsherdEvictionsCostHits", instance="bad"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'potsherd_db_keys{instance="bad", db="0"}', values: 10000+20x420}
      - {series: 'potsherd_db_expires{instance="bad", db="0"}', values: 9000x420}
      - {series: 'potsherd_db_keys{instance="in-step", db="0"}', values: 10000+20x420}
      - {series: 'potsherd_db_expires{instance="in-step", db="0"}', values: 5000+10x420}
      - {series: 'potsherd_db_keys{instance="tiny", db="0"}', values: 10+1x420}
      - {series: 'potsherd_db_expires{instance="tiny", db="0"}', values: 10x420}
    promql_expr_test:
      - <<: *one_fires
        eval_time: 7h
        exp_samples:
          - {labels: '{alertname="PotsherdKeysWithoutTtlGrowing", instance="bad"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'up{instance="bad"}', values: 1 0x20}
      - {series: 'potsherd_shards{instance="bad"}', values: 2 stale}
      - {series: 'up{instance="another-program"}', values: 1 0x20}
      - {series: 'potsherd_used_memory{instance="bad"}', values: 95x20}
      - {series: 'potsherd_maxmemory_for_keys{instance="bad"}', values: 100x20}
      - {series: 'potsherd_maxmemory_policy_info{instance="bad", maxmemory_policy="noeviction"}', values: 1x20}
      - {series: 'potsherd_used_memory{instance="cache"}', values: 95x20}
      - {series: 'potsherd_maxmemory_for_keys{instance="cache"}', values: 100x20}
      - {series: 'potsherd_maxmemory_policy_info{instance="cache", maxmemory_policy="allkeys-lfu"}', values: 1x20}
      - {series: 'potsherd_errorstat_count_total{instance="bad", error="OOM"}', values: 0+5x20}
      - {series: 'potsherd_errorstat_count_total{instance="cache", error="ERR"}', values: 0+5x20}
      - {series: 'potsherd_rejected_connections_total{instance="bad"}', values: 0+1x20}
      - {series: 'potsherd_rejected_connections_total{instance="cache"}', values: 7x20}
      - {series: 'potsherd_rdb_last_bgsave_status_info{instance="bad", rdb_last_bgsave_status="err"}', values: 1x20}
      - {series: 'potsherd_rdb_last_bgsave_status_info{instance="cache", rdb_last_bgsave_status="ok"}', values: 1x20}
      - {series: 'potsherd_master_link_status_info{instance="bad", master_link_status="down"}', values: 1x20}
      - {series: 'potsherd_master_link_status_info{instance="cache", master_link_status="up"}', values: 1x20}
      - {series: 'potsherd_cluster_slots_owned{job="bad", instance="a"}', values: 8192x20}
      - {series: 'potsherd_cluster_slots_owned{job="bad", instance="b"}', values: 5461x20}
      - {series: 'potsherd_cluster_slots_owned{job="whole", instance="c"}', values: 16384x20}
    promql_expr_test:
      - expr: count by (alertname, instance, job) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="PotsherdDown", instance="bad"}', value: 1}
          - {labels: '{alertname="PotsherdMemoryNearlyFull", instance="bad"}', value: 1}
          - {labels: '{alertname="PotsherdRefusingWrites", instance="bad"}', value: 1}
          - {labels: '{alertname="PotsherdRefusingConnections", instance="bad"}', value: 1}
          - {labels: '{alertname="PotsherdSaveFailed", instance="bad"}', value: 1}
          - {labels: '{alertname="PotsherdReplicaCutOff", instance="bad"}', value: 1}
          - {labels: '{alertname="PotsherdSlotsNotCovered", job="bad"}', value: 1}
