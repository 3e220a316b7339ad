package example;

import dev.millrace.engine.Engine;
import dev.millrace.engine.model.ModelLease;
import java.nio.file.Path;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;

/** Spring closes both beans when the application stops. */
@SpringBootApplication
public class ScoringApplication {
  public static void main(String[] arguments) {
    SpringApplication.run(ScoringApplication.class, arguments);
  }

  @Bean
  Engine engine() {
    return Engine.create();
  }

  @Bean
  ModelLease model(
      Engine engine,
      @Value("${scoring.program}") String program,
      @Value("${scoring.weights}") String weights) {
    return engine.load(Path.of(program), Path.of(weights));
  }
}
