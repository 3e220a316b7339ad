package dev.millrace.server.grpc;

import dev.millrace.server.grpc.InferenceMessages.ModelInferRequest;
import dev.millrace.server.grpc.InferenceMessages.ModelInferResponse;
import dev.millrace.server.grpc.InferenceMessages.ModelStreamInferResponse;
import dev.millrace.server.http.ProblemHandler;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import java.util.function.Function;

/**
 * Answers a stream of requests in order. It takes the next only when the last answer is on its way,
 * so a client that does not read holds up nobody but itself. gRPC calls it one method at a time.
 */
final class InferenceStream implements StreamObserver<ModelInferRequest> {
  private final ServerCallStreamObserver<ModelStreamInferResponse> replies;
  private final Function<ModelInferRequest, ModelInferResponse> inference;
  private boolean awaitsRequest;

  InferenceStream(
      ServerCallStreamObserver<ModelStreamInferResponse> replies,
      Function<ModelInferRequest, ModelInferResponse> inference) {
    this.replies = replies;
    this.inference = inference;
    replies.disableAutoRequest();
    replies.setOnReadyHandler(this::askForNext);
    // With a handler, answering a client that has gone is no error.
    replies.setOnCancelHandler(() -> {});
  }

  @Override
  public void onNext(ModelInferRequest request) {
    ModelStreamInferResponse.Builder reply = ModelStreamInferResponse.newBuilder();
    try {
      reply.setInferResponse(inference.apply(request));
    } catch (RuntimeException e) {
      reply.setErrorMessage(ProblemHandler.problemOf(e).detail());
      reply.getInferResponseBuilder().setId(request.getId());
    }
    replies.onNext(reply.build());
    awaitsRequest = false;
    askForNext();
  }

  @Override
  public void onError(Throwable cancellation) {}

  @Override
  public void onCompleted() {
    replies.onCompleted();
  }

  private void askForNext() {
    if (!awaitsRequest && replies.isReady()) {
      awaitsRequest = true;
      MessageMeter.current().release();
      replies.request(1);
    }
  }
}
