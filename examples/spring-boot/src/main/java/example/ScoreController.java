package example;

import dev.millrace.engine.model.ModelLease;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

@RestController
class ScoreController {
  private final ModelLease model;

  ScoreController(ModelLease model) {
    this.model = model;
  }

  @PostMapping("/scores")
  float[] score(@RequestBody float[] features) {
    return model.run(features);
  }
}
