package rillgate;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cloud.gateway.filter.ratelimit.KeyResolver;
import org.springframework.context.annotation.Bean;
import org.springframework.web.reactive.function.server.RouterFunction;
import org.springframework.web.reactive.function.server.RouterFunctions;
import org.springframework.web.reactive.function.server.ServerResponse;
import reactor.core.publisher.Mono;

/** A gateway whose routes come from its arguments. It prints its port, and ends with its input. */
@SpringBootApplication
public class Gateway {
    @Bean
    KeyResolver byQuery() {
        return exchange -> Mono.justOrEmpty(exchange.getRequest().getQueryParams().getFirst("key"));
    }

    /** What every route leads to. */
    @Bean
    RouterFunction<ServerResponse> service() {
        return RouterFunctions.route()
                .GET("/service", request -> ServerResponse.ok().build())
                .build();
    }

    public static void main(String[] arguments) throws Exception {
        var context = SpringApplication.run(Gateway.class, arguments);
        System.out.println("port " + context.getEnvironment().getProperty("local.server.port"));
        System.in.read();
        Runtime.getRuntime().halt(0);
    }
}
