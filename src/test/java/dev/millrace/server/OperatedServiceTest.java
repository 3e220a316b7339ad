package dev.millrace.server;

import static dev.millrace.server.grpc.GrpcClient.assertRefused;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.protobuf.ByteString;
import com.nimbusds.jose.JOSEException;
import com.nimbusds.jose.JWSAlgorithm;
import com.nimbusds.jose.JWSHeader;
import com.nimbusds.jose.crypto.RSASSASigner;
import com.nimbusds.jose.jwk.RSAKey;
import com.nimbusds.jose.jwk.gen.RSAKeyGenerator;
import com.nimbusds.jwt.JWTClaimsSet;
import com.nimbusds.jwt.SignedJWT;
import dev.millrace.engine.Engine;
import dev.millrace.engine.model.Usage;
import dev.millrace.server.TestService.Answer;
import dev.millrace.server.grpc.GrpcClient;
import dev.millrace.server.grpc.InferenceMessages.ModelInferRequest;
import dev.millrace.server.grpc.InferenceMessages.ModelRequest;
import dev.millrace.server.grpc.InferenceMessages.ServerReadyRequest;
import dev.millrace.server.http.RequestMemory;
import io.grpc.Status.Code;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import java.util.zip.GZIPOutputStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.io.TempDir;

/** The service as an operator sets it up: with tokens, JWT and tight limits. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class OperatedServiceTest {
  private static final String[] FIRST = {"Authorization", "Bearer first-token"};
  private static final String[] SECOND = {"Authorization", "Bearer second-token"};

  private static RSAKey key;
  private static TestService service;
  private static GrpcClient grpc;

  @BeforeAll
  static void start(@TempDir Path folder) throws IOException, JOSEException {
    key = new RSAKeyGenerator(2048).generate();
    String encoded = Base64.getMimeEncoder().encodeToString(key.toPublicKey().getEncoded());
    Path pem = folder.resolve("key.pem");
    Files.writeString(
        pem, "-----BEGIN PUBLIC KEY-----\n" + encoded + "\n-----END PUBLIC KEY-----\n");
    service =
        new TestService(
            "--millrace.security.token=first-token",
            "--millrace.security.tokens.second=second-token",
            "--spring.security.oauth2.resourceserver.jwt.public-key-location=" + pem.toUri(),
            "--millrace.limits.body-size=1MB",
            "--millrace.limits.hlo-size=100KB",
            "--millrace.limits.request-heap=2MB",
            "--millrace.limits.requests=3",
            "--millrace.limits.instructions=100",
            "--millrace.limits.device-memory=64MB",
            "--millrace.drain-time=2s",
            "--millrace.suspend-jobs=false",
            "--resilience4j.bulkhead.instances.[cpu:1].max-concurrent-calls=2");
    grpc = new GrpcClient(service);
  }

  @AfterAll
  static void stop() {
    grpc.close();
    service.close();
  }

  @Test
  void onlyProbesAndTheReferenceNeedNoToken() {
    assertThat(service.get("/devices").expectProblem(401).path("code").asString())
        .isEqualTo("unauthorized");
    assertThat(service.get("/v2").expectProblem(401).path("error").asString()).contains("token");
    service.get("/actuator/prometheus", "Authorization", "Bearer other").expectProblem(401);
    service.get("/actuator/health").expect(200);
    service.get("/swagger-ui/index.html").expect(200);
    assertThat(service.get("/devices", FIRST).expect(200).json().findValuesAsString("limit"))
        .contains("2", "32");
  }

  @Test
  void aJwtNeedsTheRightSignatureAndASubject() throws JOSEException {
    service.get("/jobs", bearer(key, "trainer")).expect(200);
    service.get("/jobs", bearer(key, null)).expectProblem(401);
    service
        .get("/jobs", bearer(new RSAKeyGenerator(2048).generate(), "trainer"))
        .expectProblem(401);
  }

  @Test
  void grpcTakesTheSameTokens() throws JOSEException {
    String[] trainer = bearer(key, "trainer");
    service
        .postHlo("/executables", Modules.identity("u8[]"), "'name':'trained'", trainer)
        .expect(200);
    ModelRequest model = ModelRequest.newBuilder().setName("trained").build();
    assertThat(grpc.stub(trainer).modelReady(model).getReady()).isTrue();
    assertThat(grpc.stub(FIRST).modelReady(model).getReady()).isFalse();
    for (String value : List.of("Bearer other", "Bearer ", "first-token", bearer(key, null)[1])) {
      assertRefused(
          () -> grpc.stub("Authorization", value).modelReady(model), Code.UNAUTHENTICATED, "token");
    }
  }

  @Test
  void grpcHasTheSameLimits() {
    ModelInferRequest large = inferRaw("any", 8 << 20);
    assertRefused(
        () -> grpc.stub(FIRST).modelInfer(large),
        Code.RESOURCE_EXHAUSTED,
        "millrace.limits.body-size");
    assertRefused(
        () -> grpc.stub(FIRST).withCompression("gzip").modelInfer(large),
        Code.RESOURCE_EXHAUSTED,
        "millrace.limits.");
    assertRefused(
        () -> grpc.stub(FIRST).modelInfer(inferRaw("any", 1_000_000)),
        Code.RESOURCE_EXHAUSTED,
        "millrace.limits.request-heap");
    await().until(() -> service.context().getBean(RequestMemory.class).usedBytes() == 0);
  }

  @Test
  void jobsAndBuffersExistOnlyForTheirOwner() throws JOSEException {
    Answer buffer = service.post("/buffers?shape=f32[]", "1", SECOND).expect(201);
    String job = startJob();
    String use = "'arguments':[{'buffer':'" + buffer.json().path("id").asString() + "'}]";
    service.postHlo("/executions", Modules.identity("f32[]"), use, SECOND).expect(200);
    service.postHlo("/executions", Modules.identity("f32[]"), use, FIRST).expectProblem(404);
    service.get(buffer.header("Location"), bearer(key, "token:second")).expectProblem(404);
    service.post(job + "/infeed", "1", SECOND).expectProblem(404);
    service.delete(job, SECOND).expectProblem(404);
    assertThat(service.get("/jobs", SECOND).json()).isEmpty();
    service.delete(job, FIRST).expect(200);
  }

  @Test
  void eachRefusalNamesItsProperty() throws IOException {
    ByteArrayOutputStream bomb = new ByteArrayOutputStream();
    try (OutputStream out = new GZIPOutputStream(bomb)) {
      out.write(new byte[8 << 20]);
    }
    String raw = "/buffers?shape=u8[8388608]";
    service.post(raw, new byte[8 << 20], FIRST).expectProblem(413, "millrace.limits.body-size");
    service
        .post(raw, bomb.toByteArray(), FIRST[0], FIRST[1], "Content-Encoding", "gzip")
        .expectProblem(413, "millrace.limits.body-size");
    String longText = " ".repeat(200_000) + Modules.AFFINE;
    service.post("/executions", longText, FIRST).expectProblem(413, "millrace.limits.hlo-size");
    service
        .postHlo("/executions", longText, "", FIRST)
        .expectProblem(413, "millrace.limits.hlo-size");
    service
        .postHlo("/executions", "", "'arguments':[" + "1,".repeat(100_000) + "1]", FIRST)
        .expectProblem(413, "millrace.limits.request-heap");
    service
        .post("/executions?random", Modules.identity("f32[99999999]"), FIRST)
        .expectProblem(413, "millrace.limits.device-memory");
    await().until(() -> service.context().getBean(RequestMemory.class).usedBytes() == 0);
  }

  @Test
  void overloadIsA429ThatSparesProbesAndCancels() {
    String job = startJob();
    List<CompletableFuture<Answer>> polls =
        Stream.generate(() -> inBackground(job + "?wait=30s")).limit(4).toList();
    Answer refused =
        (Answer) CompletableFuture.anyOf(polls.toArray(CompletableFuture<?>[]::new)).join();
    refused.expectProblem(429, "millrace.limits.requests");
    service.get("/actuator/health").expect(200);
    service.get("/v2/health/ready").expect(200);
    assertRefused(
        () -> grpc.stub(FIRST).modelInfer(inferRaw("any", 1)),
        Code.RESOURCE_EXHAUSTED,
        "millrace.limits.requests");
    assertThat(grpc.stub().serverReady(ServerReadyRequest.getDefaultInstance()).getReady())
        .isTrue();
    service.delete(job, FIRST).expect(200);
    assertThat(polls.stream().map(poll -> poll.join().status()))
        .containsExactlyInAnyOrder(200, 200, 200, 429);
  }

  @Test
  @Order(Integer.MAX_VALUE)
  void shuttingDownLetsJobsDrainAndTellsTheRestWhy() {
    service.postHlo("/executables", Modules.ENDLESS, "'name':'late'", FIRST).expect(200);
    ModelInferRequest endless =
        GrpcClient.request(
            "late", "inputs {name: 'x' datatype: 'FP32' contents {fp32_contents: 1}}");
    CompletableFuture<Void> stopped =
        CompletableFuture.runAsync(
            () ->
                assertRefused(
                    () -> grpc.stub(FIRST).modelInfer(endless), Code.UNAVAILABLE, "shutting down"),
            Thread::startVirtualThread);
    Usage usage = service.context().getBean(Engine.class).models().usage("late").get(1);
    await().until(() -> usage.statistics().active() == 1);
    String fed = startJob();
    CompletableFuture<Answer> abandoned = inBackground(startJob() + "?wait=30s");
    CompletableFuture<Void> closing =
        CompletableFuture.runAsync(service.context()::close, Thread::startVirtualThread);
    await().until(() -> service.get("/actuator/health/readiness").status() == 503);
    service.get("/v2/health/ready").expectProblem(503, "not ready");
    service.get("/v2/models/late/ready", FIRST).expectProblem(503, "shutting down");
    assertThat(grpc.stub().serverReady(ServerReadyRequest.getDefaultInstance()).getReady())
        .isFalse();
    service.post(fed + "/infeed", "1", FIRST).expect(200);
    assertThat(service.get(fed + "?wait=30s", FIRST).json().path("state").asString())
        .isEqualTo("SUCCEEDED");
    assertThat(abandoned.join().json().at("/problem/detail").asString()).contains("shutting down");
    stopped.join();
    closing.join();
  }

  private static ModelInferRequest inferRaw(String model, int bytes) {
    return GrpcClient.request(model, "inputs {name: 'x' datatype: 'UINT8' shape: " + bytes + "}")
        .toBuilder()
        .addRawInputContents(ByteString.copyFrom(new byte[bytes]))
        .build();
  }

  private static String startJob() {
    return service
        .post("/executions", Modules.sink("s32[]", 1), FIRST)
        .expect(202)
        .header("Location");
  }

  private static CompletableFuture<Answer> inBackground(String path) {
    return CompletableFuture.supplyAsync(
        () -> service.get(path, FIRST), Thread::startVirtualThread);
  }

  private static String[] bearer(RSAKey signer, String subject) throws JOSEException {
    SignedJWT jwt =
        new SignedJWT(
            new JWSHeader(JWSAlgorithm.RS256),
            new JWTClaimsSet.Builder().issuer("https://issuer.example").subject(subject).build());
    jwt.sign(new RSASSASigner(signer));
    return new String[] {"Authorization", "Bearer " + jwt.serialize()};
  }
}
