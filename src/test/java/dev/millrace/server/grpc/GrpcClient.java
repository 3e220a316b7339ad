package dev.millrace.server.grpc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.TextFormat;
import dev.millrace.server.TestService;
import dev.millrace.server.grpc.GRPCInferenceServiceGrpc.GRPCInferenceServiceBlockingStub;
import dev.millrace.server.grpc.InferenceMessages.ModelInferRequest;
import io.grpc.ChannelCredentials;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.stub.MetadataUtils;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;

/** A channel to a service's gRPC port. */
public record GrpcClient(ManagedChannel channel) implements AutoCloseable {
  public GrpcClient(TestService service) {
    this(service, InsecureChannelCredentials.create());
  }

  GrpcClient(TestService service, ChannelCredentials credentials) {
    this(Grpc.newChannelBuilderForAddress("127.0.0.1", port(service), credentials).build());
  }

  static int port(TestService service) {
    return service.context().getBean(GrpcLifecycle.class).getPort();
  }

  /** A request from protobuf's text form. */
  public static ModelInferRequest request(String model, String fields) {
    try {
      return TextFormat.parse("model_name: '" + model + "' " + fields, ModelInferRequest.class);
    } catch (TextFormat.ParseException e) {
      throw new IllegalArgumentException(e);
    }
  }

  public static void assertRefused(ThrowingCallable call, Status.Code code, String words) {
    assertThatThrownBy(call)
        .isInstanceOfSatisfying(
            StatusRuntimeException.class,
            e -> assertThat(e.getStatus().getCode()).as("%s", e).isEqualTo(code))
        .hasMessageContaining(words);
  }

  /** {@code headers} are names and values in turn. */
  public GRPCInferenceServiceBlockingStub stub(String... headers) {
    Metadata metadata = new Metadata();
    for (int i = 0; i < headers.length; i += 2) {
      metadata.put(Metadata.Key.of(headers[i], Metadata.ASCII_STRING_MARSHALLER), headers[i + 1]);
    }
    return GRPCInferenceServiceGrpc.newBlockingStub(channel)
        .withInterceptors(MetadataUtils.newAttachHeadersInterceptor(metadata));
  }

  @Override
  public void close() {
    channel.shutdownNow();
  }
}
