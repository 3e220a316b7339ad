package dev.millrace.server.cluster;

import dev.millrace.engine.Engine;
import dev.millrace.engine.model.ModelTransfer;
import dev.millrace.server.cluster.membership.Directory;
import dev.millrace.server.cluster.membership.PodRoutes;
import dev.millrace.server.cluster.membership.Pods;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBooleanProperty;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Primary;
import org.springframework.web.servlet.handler.MappedInterceptor;

@Configuration(proxyBeanMethods = false)
@ConditionalOnBooleanProperty("millrace.cluster.enabled")
class ClusterConfiguration {
  @Bean
  @Primary
  SharedCatalog sharedCatalog(Engine engine, Pods pods, Directory directory, PodRoutes routes) {
    return new SharedCatalog(engine, pods, directory, routes);
  }

  @Bean
  SharedModels sharedModels(Engine engine, Pods pods, Directory directory, PodRoutes routes) {
    ModelTransfer transfer = engine.models().transfer();
    SharedModels models =
        new SharedModels(
            new ModelCopies(transfer, pods, directory, routes),
            new NameClaims(pods, directory),
            pods);
    transfer.coordinateWith(models);
    return models;
  }

  @Bean
  MappedInterceptor routing(SharedCatalog catalog, Pods pods, Engine engine) {
    return new MappedInterceptor(null, new Routing(catalog, pods, engine));
  }

  @Bean
  Upkeep upkeep(SharedCatalog catalog, SharedModels models, Pods pods, Directory directory) {
    return new Upkeep(catalog, models, pods, directory);
  }
}
