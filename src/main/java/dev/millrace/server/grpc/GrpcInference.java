package dev.millrace.server.grpc;

import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Message;
import com.google.protobuf.util.JsonFormat;
import dev.millrace.server.grpc.InferenceMessages.ModelConfigResponse;
import dev.millrace.server.grpc.InferenceMessages.ModelInferRequest;
import dev.millrace.server.grpc.InferenceMessages.ModelInferResponse;
import dev.millrace.server.grpc.InferenceMessages.ModelMetadataResponse;
import dev.millrace.server.grpc.InferenceMessages.ModelReadyResponse;
import dev.millrace.server.grpc.InferenceMessages.ModelRequest;
import dev.millrace.server.grpc.InferenceMessages.ModelStatisticsResponse;
import dev.millrace.server.grpc.InferenceMessages.ModelStreamInferResponse;
import dev.millrace.server.grpc.InferenceMessages.RepositoryIndexRequest;
import dev.millrace.server.grpc.InferenceMessages.RepositoryIndexResponse;
import dev.millrace.server.grpc.InferenceMessages.RepositoryModelRequest;
import dev.millrace.server.grpc.InferenceMessages.RepositoryModelResponse;
import dev.millrace.server.grpc.InferenceMessages.ServerLiveRequest;
import dev.millrace.server.grpc.InferenceMessages.ServerLiveResponse;
import dev.millrace.server.grpc.InferenceMessages.ServerMetadataRequest;
import dev.millrace.server.grpc.InferenceMessages.ServerMetadataResponse;
import dev.millrace.server.grpc.InferenceMessages.ServerReadyRequest;
import dev.millrace.server.grpc.InferenceMessages.ServerReadyResponse;
import dev.millrace.server.http.Reply;
import dev.millrace.server.http.RequestMemory;
import dev.millrace.server.inference.Descriptions.IndexEntry;
import dev.millrace.server.inference.InferenceResponse;
import dev.millrace.server.inference.InferenceService;
import dev.millrace.server.inference.ModelReference;
import dev.millrace.tensor.MillraceException;
import io.grpc.BindableService;
import io.grpc.ServerInterceptors;
import io.grpc.ServerServiceDefinition;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Map;
import org.springframework.stereotype.Component;

/** Gives each call to the {@link InferenceService}. */
@Component
final class GrpcInference implements GRPCInferenceServiceGrpc.AsyncService, BindableService {
  private final InferenceService service;
  private final RequestMemory memory;

  GrpcInference(InferenceService service, RequestMemory memory) {
    this.service = service;
    this.memory = memory;
  }

  /** Messages are then parsed inside the interceptors, so a refusal of one keeps its status. */
  @Override
  public ServerServiceDefinition bindService() {
    return ServerInterceptors.useInputStreamMessages(GRPCInferenceServiceGrpc.bindService(this));
  }

  @Override
  public void serverLive(ServerLiveRequest request, StreamObserver<ServerLiveResponse> reply) {
    send(ServerLiveResponse.newBuilder().setLive(service.isLive()).build(), reply);
  }

  @Override
  public void serverReady(ServerReadyRequest request, StreamObserver<ServerReadyResponse> reply) {
    send(ServerReadyResponse.newBuilder().setReady(service.isReady()).build(), reply);
  }

  @Override
  public void serverMetadata(
      ServerMetadataRequest request, StreamObserver<ServerMetadataResponse> reply) {
    send(fill(ServerMetadataResponse.newBuilder(), service.serverMetadata()).build(), reply);
  }

  /** Clients that wait for a model expect false, and no error, until it is there. */
  @Override
  public void modelReady(ModelRequest request, StreamObserver<ModelReadyResponse> reply) {
    boolean ready = true;
    try {
      service.checkReady(model(request));
    } catch (MillraceException _) {
      ready = false;
    }
    send(ModelReadyResponse.newBuilder().setReady(ready).build(), reply);
  }

  @Override
  public void modelMetadata(ModelRequest request, StreamObserver<ModelMetadataResponse> reply) {
    send(fill(ModelMetadataResponse.newBuilder(), service.metadata(model(request))).build(), reply);
  }

  @Override
  public void modelConfig(ModelRequest request, StreamObserver<ModelConfigResponse> reply) {
    Object config = Map.of("config", service.config(model(request)));
    send(fill(ModelConfigResponse.newBuilder(), config).build(), reply);
  }

  @Override
  public void modelStatistics(ModelRequest request, StreamObserver<ModelStatisticsResponse> reply) {
    Object statistics = service.statistics(model(request));
    send(fill(ModelStatisticsResponse.newBuilder(), statistics).build(), reply);
  }

  @Override
  public void modelInfer(ModelInferRequest request, StreamObserver<ModelInferResponse> reply) {
    send(infer(request), reply);
  }

  @Override
  public StreamObserver<ModelInferRequest> modelStreamInfer(
      StreamObserver<ModelStreamInferResponse> replies) {
    return new InferenceStream(
        (ServerCallStreamObserver<ModelStreamInferResponse>) replies, this::infer);
  }

  @Override
  public void repositoryIndex(
      RepositoryIndexRequest request, StreamObserver<RepositoryIndexResponse> reply) {
    List<IndexEntry> index = service.index(CallAdmission.caller(), request.getReady());
    send(fill(RepositoryIndexResponse.newBuilder(), Map.of("models", index)).build(), reply);
  }

  @Override
  public void repositoryModelLoad(
      RepositoryModelRequest request, StreamObserver<RepositoryModelResponse> reply) {
    service.load(model(request.getModelName(), ""), request.getParametersCount() > 0);
    send(RepositoryModelResponse.getDefaultInstance(), reply);
  }

  @Override
  public void repositoryModelUnload(
      RepositoryModelRequest request, StreamObserver<RepositoryModelResponse> reply) {
    service.unload(model(request.getModelName(), ""));
  }

  private ModelInferResponse infer(ModelInferRequest request) {
    try (RequestMemory.Lease budget = memory.lease()) {
      InferenceResponse response =
          service.infer(
              model(request.getModelName(), request.getModelVersion()),
              budget,
              new InferenceMessage(request, budget));
      return InferenceMessage.reply(response, MessageMeter.current());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static ModelReference model(ModelRequest request) {
    return model(request.getName(), request.getVersion());
  }

  private static ModelReference model(String name, String version) {
    return new ModelReference(name, version, CallAdmission.caller());
  }

  /** A description's JSON is also its message's. */
  private static <B extends Message.Builder> B fill(B message, Object description) {
    try {
      JsonFormat.parser().merge(Reply.JSON.writeValueAsString(description), message);
    } catch (InvalidProtocolBufferException e) {
      throw new IllegalStateException("a description does not fit its message", e);
    }
    return message;
  }

  private static <M> void send(M message, StreamObserver<M> reply) {
    reply.onNext(message);
    reply.onCompleted();
  }
}
