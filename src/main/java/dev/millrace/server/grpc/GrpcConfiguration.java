package dev.millrace.server.grpc;

import dev.millrace.server.http.RequestLimits;
import dev.millrace.server.http.RequestMemory;
import dev.millrace.server.http.RequestThreads;
import dev.millrace.server.security.Authenticator;
import io.grpc.Decompressor;
import io.grpc.DecompressorRegistry;
import io.grpc.Metadata;
import io.grpc.ServerStreamTracer;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import io.grpc.netty.NettyServerBuilder;
import io.grpc.protobuf.services.HealthStatusManager;
import java.io.InputStream;
import java.util.concurrent.Executors;
import java.util.zip.InflaterInputStream;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBooleanProperty;
import org.springframework.boot.grpc.server.autoconfigure.GrpcServerExecutorProvider;
import org.springframework.boot.grpc.server.autoconfigure.GrpcServerProperties;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.grpc.server.NettyGrpcServerFactory;
import org.springframework.grpc.server.ServerBuilderCustomizer;
import org.springframework.grpc.server.exception.GrpcExceptionHandler;

@Configuration(proxyBeanMethods = false)
@ConditionalOnBooleanProperty(name = "spring.grpc.server.enabled", matchIfMissing = true)
class GrpcConfiguration {
  /** Under this name it takes the place of Spring's own. */
  @Bean
  GrpcLifecycle nettyGrpcServerLifecycle(
      NettyGrpcServerFactory factory,
      GrpcServerProperties properties,
      Authenticator authenticator,
      ApplicationContext context) {
    if (properties.getNetty().getDomainSocketPath() == null) {
      authenticator.checkMayListenOn(properties.getAddress(), "spring.grpc.server.address");
    }
    return new GrpcLifecycle(
        factory,
        properties.getShutdown().getGracePeriod(),
        context,
        context.getEnvironment().containsProperty("spring.grpc.server.port"));
  }

  /** A program runs on its call's thread. {@link CallAdmission} bounds how many do. */
  @Bean
  GrpcServerExecutorProvider grpcThreads() {
    return () -> Executors.newCachedThreadPool(RequestThreads.named("grpc-"));
  }

  @Bean
  ServerBuilderCustomizer<NettyServerBuilder> meterMessages(
      RequestLimits limits, RequestMemory memory) {
    return builder ->
        builder.addStreamTracerFactory(
            new ServerStreamTracer.Factory() {
              @Override
              public ServerStreamTracer newServerStreamTracer(String method, Metadata headers) {
                return new MessageMeter(method, limits, memory);
              }
            });
  }

  @Bean
  GrpcExceptionHandler grpcProblems() {
    return GrpcProblems::of;
  }

  /** gRPC itself reads only gzip, and Triton's clients offer both. */
  @Bean
  DecompressorRegistry gzipAndDeflate() {
    Decompressor deflate =
        new Decompressor() {
          @Override
          public String getMessageEncoding() {
            return "deflate";
          }

          @Override
          public InputStream decompress(InputStream in) {
            return new InflaterInputStream(in);
          }
        };
    return DecompressorRegistry.getDefaultInstance().with(deflate, /* advertised= */ true);
  }

  /** Left alone, it says that all is well before anything has been checked. */
  @Bean(destroyMethod = "enterTerminalState")
  HealthStatusManager grpcHealth() {
    HealthStatusManager health = new HealthStatusManager();
    health.setStatus(HealthStatusManager.SERVICE_NAME_ALL_SERVICES, ServingStatus.NOT_SERVING);
    return health;
  }
}
