package dev.millrace.client;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.openapitools.client.ApiClient;
import org.openapitools.client.ApiException;
import org.openapitools.client.api.BuffersApi;
import org.openapitools.client.api.DevicesApi;
import org.openapitools.client.api.ExecutablesApi;
import org.openapitools.client.api.ExecutionsApi;
import org.openapitools.client.api.JobsApi;
import org.openapitools.client.api.ModelsApi;
import org.openapitools.client.model.CompileRequest;
import org.openapitools.client.model.Execution;
import org.openapitools.client.model.ExecutionRequest;
import org.openapitools.client.model.FeedLoop;
import org.openapitools.client.model.JobState;
import org.openapitools.client.model.ModelUpdate;

/** What openapi-generator makes of {@code openapi.yaml} with its defaults. */
class GeneratedClientTest {
  private final ApiClient client = new ApiClient().setBasePath(ServiceProcess.URL);

  GeneratedClientTest() {
    client.setBearerToken("ann-token");
    client.setReadTimeout(120_000);
  }

  @Test
  void runsAProgramOnABuffer() throws ApiException {
    BuffersApi buffers = new BuffersApi(client);
    String w = buffers.upload(List.of(2, 3), null, null, "f32[2]").getId();
    String id =
        new ExecutablesApi(client)
            .compile(null, null, new CompileRequest().hlo(Programs.SCALE))
            .getId();
    Execution run =
        execute(
            new ExecutionRequest()
                .executable(id)
                .arguments(List.of(Map.of("buffer", w), List.of(10, 100))));
    assertThat(run.getResults().get(0).getData()).isEqualTo(List.of(20.0, 300.0));
    buffers.deleteBuffer(w);
    assertThat(new DevicesApi(client).listDevices()).isNotEmpty();
    assertThat(new ExecutablesApi(client).getExecutable(id, null).getResult()).isEqualTo("f32[2]");
  }

  @Test
  void feedsAJob() throws ApiException {
    String id =
        execute(
                new ExecutionRequest()
                    .hlo(Programs.runningSum(1))
                    .feedLoop(new FeedLoop().state(1).steps(1L))
                    .arguments(List.of(List.of(5))))
            .getId();
    JobsApi jobs = new JobsApi(client);
    assertThat(jobs.feed(id, List.of(2), null, 0L, null, null).getNextStep()).isEqualTo(1);
    assertThat(jobs.getJob(id, "30s", null).getState()).isEqualTo(JobState.SUCCEEDED);
    assertThat(
            jobs.poll(id, 0L, null, null, null, null, null).getValues().get(0).getValue().getData())
        .isEqualTo(List.of(7.0));
  }

  @Test
  void aChangeOfAModelLeavesWhatItDoesNotName() throws ApiException {
    ExecutablesApi executables = new ExecutablesApi(client);
    CompileRequest version =
        new CompileRequest()
            .hlo(Programs.SCALE)
            .name("generated")
            .arguments(Map.of("w", List.of(2, 3)));
    executables.compile(null, null, version);
    ModelsApi models = new ModelsApi(client);
    models.updateModel("generated", new ModelUpdate().callers(List.of("bob")));
    assertThat(executables.compile(null, null, version).getVersion()).isEqualTo(2);
    assertThat(models.updateModel("generated", new ModelUpdate().serving(1)).getCallers())
        .containsExactly("bob");
    assertThat(execute(new ExecutionRequest().executable("generated").random(true)).getVersion())
        .isEqualTo(1);
  }

  @Test
  void aRefusalIsAProblem() {
    assertThatThrownBy(() -> execute(new ExecutionRequest().hlo(Programs.SCALE)))
        .isInstanceOfSatisfying(
            ApiException.class, e -> assertThat(e.getResponseBody()).contains("invalid-argument"));
  }

  private Execution execute(ExecutionRequest request) throws ApiException {
    return new ExecutionsApi(client).execute(null, null, null, null, null, null, request);
  }
}
