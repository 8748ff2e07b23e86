{{- define "potsherd.envoyBootstrap" -}}
# Envoy's Redis proxy in front of a cluster. The variable POTSHERD_PASSWORD is the password both of
# its clients and of the members.
admin:
  address:
    socket_address: {address: 0.0.0.0, port_value: 9901}
  # The other paths can change or stop the proxy.
  allow_paths:
    - exact: /ready
    - exact: /stats/prometheus
static_resources:
  listeners:
    - name: redis
      address:
        socket_address: {address: 0.0.0.0, port_value: 6379}
      filter_chains:
        - filters:
            - name: envoy.filters.network.redis_proxy
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.redis_proxy.v3.RedisProxy
                stat_prefix: potsherd
                downstream_auth_passwords:
                  - environment_variable: POTSHERD_PASSWORD
                prefix_routes:
                  catch_all_route: {cluster: potsherd}
                settings:
                  op_timeout: 5s
                  enable_redirection: true
                  # MOVED gives a member's name, not its IP address.
                  dns_cache_config:
                    name: members
                    dns_lookup_family: V4_PREFERRED
                    dns_refresh_rate: 5s
  clusters:
    - name: potsherd
      connect_timeout: 1s
      lb_policy: CLUSTER_PROVIDED
      dns_lookup_family: V4_PREFERRED
      cluster_type:
        name: envoy.clusters.redis
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.clusters.redis.v3.RedisClusterConfig
          cluster_refresh_rate: 2s
          redirect_refresh_interval: 1s
          redirect_refresh_threshold: 1
      load_assignment:
        cluster_name: potsherd
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    # Any member, to ask for the slot map.
                    socket_address:
                      address: {{ include "potsherd.domain" . }}
                      port_value: 6379
      typed_extension_protocol_options:
        envoy.filters.network.redis_proxy:
          "@type": type.googleapis.com/envoy.extensions.filters.network.redis_proxy.v3.RedisProtocolOptions
          auth_password:
            environment_variable: POTSHERD_PASSWORD
{{- end }}
