package dev.millrace.server.grpc;

import dev.millrace.engine.model.Caller;
import dev.millrace.server.http.Admission;
import dev.millrace.server.http.Problem;
import dev.millrace.server.security.Authenticator;
import io.grpc.Context;
import io.grpc.Contexts;
import io.grpc.ForwardingServerCallListener.SimpleForwardingServerCallListener;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import io.grpc.health.v1.HealthGrpc;
import io.grpc.reflection.v1.ServerReflectionGrpc;
import java.util.Objects;
import java.util.Set;
import org.springframework.grpc.server.GlobalServerInterceptor;
import org.springframework.http.HttpStatus;
import org.springframework.security.authentication.AuthenticationManager;
import org.springframework.security.core.AuthenticationException;
import org.springframework.security.oauth2.server.resource.authentication.BearerTokenAuthenticationToken;
import org.springframework.stereotype.Component;

/** Finds out who calls, and gives the call a place among the requests, before any of it is read. */
@Component
@GlobalServerInterceptor
final class CallAdmission implements ServerInterceptor {
  private static final Context.Key<Caller> CALLER = Context.key("caller");
  private static final Metadata.Key<String> AUTHORIZATION =
      Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER);
  private static final String SCHEME = "Bearer ";

  /** Probes and the API's reference need neither a token nor a place. */
  private static final Set<String> OPEN =
      Set.of(
          HealthGrpc.SERVICE_NAME,
          ServerReflectionGrpc.SERVICE_NAME,
          GRPCInferenceServiceGrpc.getServerLiveMethod().getFullMethodName(),
          GRPCInferenceServiceGrpc.getServerReadyMethod().getFullMethodName());

  private final Authenticator authenticator;
  private final Admission admission;

  CallAdmission(Authenticator authenticator, Admission admission) {
    this.authenticator = authenticator;
    this.admission = admission;
  }

  /** Of the call that this thread is answering. */
  static Caller caller() {
    return Objects.requireNonNull(CALLER.get());
  }

  @Override
  public <Q, R> ServerCall.Listener<Q> interceptCall(
      ServerCall<Q, R> call, Metadata headers, ServerCallHandler<Q, R> next) {
    MethodDescriptor<Q, R> method = call.getMethodDescriptor();
    if (OPEN.contains(method.getServiceName()) || OPEN.contains(method.getFullMethodName())) {
      return next.startCall(call, headers);
    }
    Caller caller =
        authenticator.manager().map(it -> authenticate(headers, it)).orElse(Caller.DEFAULT);
    Context context = Context.current().withValue(CALLER, caller);
    admission.enter();
    try {
      return leavingAtTheEnd(Contexts.interceptCall(context, call, headers, next));
    } catch (RuntimeException | Error e) {
      admission.leave();
      throw e;
    }
  }

  private static Caller authenticate(Metadata headers, AuthenticationManager manager) {
    String header = Objects.requireNonNullElse(headers.get(AUTHORIZATION), "").strip();
    if (!header.regionMatches(/* ignoreCase= */ true, 0, SCHEME, 0, SCHEME.length())) {
      throw unauthenticated();
    }
    try {
      String token = header.substring(SCHEME.length());
      return new Caller(manager.authenticate(new BearerTokenAuthenticationToken(token)).getName());
    } catch (AuthenticationException _) {
      throw unauthenticated();
    }
  }

  private static Problem.Raised unauthenticated() {
    return Problem.of(HttpStatus.UNAUTHORIZED, Authenticator.ADVICE).raise();
  }

  /** One of the two comes for every call, once its other methods have returned. */
  private <Q> ServerCall.Listener<Q> leavingAtTheEnd(ServerCall.Listener<Q> listener) {
    return new SimpleForwardingServerCallListener<>(listener) {
      @Override
      public void onComplete() {
        admission.leave();
        super.onComplete();
      }

      @Override
      public void onCancel() {
        admission.leave();
        super.onCancel();
      }
    };
  }
}
