# Defaults. docs/configuration.md lists every millrace.* property.
server:
  address: 127.0.0.1
  tomcat:
    # Shapes stand in queries as they are: ?shape=f32[2,3]
    relaxed-query-chars: ["[", "]", "{", "}", "\""]
    # A client that is still sending reads its refusal only if the rest is taken from it.
    max-swallow-size: 1GB
    max-keep-alive-requests: -1
    accept-count: 1024
    # Each holds 96 KiB of buffers.
    max-connections: 2048
    threads:
      # More than millrace.limits.requests, so that there are threads left to refuse with.
      max: 1024

spring:
  application:
    name: millrace
  main:
    banner-mode: "off"
  autoconfigure:
    exclude:
      - org.springframework.boot.security.autoconfigure.UserDetailsServiceAutoConfiguration
      - org.springframework.boot.webmvc.autoconfigure.error.ErrorMvcAutoConfiguration
      # gRPC takes the same tokens as HTTP, of which these know only some.
      - org.springframework.boot.grpc.server.autoconfigure.security.GrpcServerOAuth2ResourceServerAutoConfiguration
      - org.springframework.boot.grpc.server.autoconfigure.security.GrpcServerSecurityAutoConfiguration
  grpc:
    server:
      # As much as protobuf can hold. millrace.limits bounds a message, and says so when it does.
      inbound.message.max-size: 2047MB
      # Programs have drained by then, so this is only for replies that are on their way.
      shutdown.grace-period: 5s
      health:
        schedule: {delay: 0s, period: 1s}
        service:
          "[inference.GRPCInferenceService]": {include: "*"}
  mvc:
    formcontent:
      filter:
        enabled: false
    servlet:
      load-on-startup: 1
  servlet:
    multipart:
      # Routes stream the parts themselves.
      enabled: false

# One bulkhead for each device, around its transfers. An entry under "instances" sets one apart.
resilience4j:
  bulkhead:
    configs:
      default:
        max-concurrent-calls: 32
        max-wait-duration: 1s
      # In a cluster, a bulkhead and a breaker for each pod, around the requests passed to it.
      peer:
        max-concurrent-calls: 450
        max-wait-duration: 0s
  circuitbreaker:
    configs:
      peer:
        # Only a broken connection counts: not a refusal, a client that has gone or a long poll.
        record-exceptions: java.io.IOException
        ignore-exceptions: java.io.UncheckedIOException
        slow-call-duration-threshold: 1d
        sliding-window-size: 20
        minimum-number-of-calls: 5
        wait-duration-in-open-state: 2s
        # Trials may be long polls, which must not keep out the feed that they wait for.
        permitted-number-of-calls-in-half-open-state: 450

management:
  endpoints:
    web:
      exposure:
        include: health,metrics,prometheus
  endpoint:
    health:
      show-details: always
      probes:
        enabled: true
      group:
        readiness:
          include: readinessState,devices,models
  health:
    # Health needs no token, and this would tell anyone the working directory.
    diskspace:
      enabled: false

springdoc:
  api-docs:
    version: openapi_3_0
  # The document is openapi.yaml, so there is nothing to scan.
  paths-to-exclude: /**
  remove-broken-reference-definitions: false
  swagger-ui:
    try-it-out-enabled: true
    disable-swagger-default-url: true

logging:
  level:
    # It warns of each message that a limit refuses.
    io.grpc.netty.NettyServerStream: error
    org.springframework.grpc.server.NettyGrpcServerFactory: warn
    # It describes the cluster port's key as if it came from a file.
    org.apache.tomcat.util.net.NioEndpoint.certificate: warn
    org.springdoc: error
    org.springframework.web.servlet.PageNotFound: error
