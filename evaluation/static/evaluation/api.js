const { schema, csrf } = document.getElementById("api").dataset;

SwaggerUIBundle({
  url: schema,
  dom_id: "#api",
  validatorUrl: null, // The default sends the schema's URL to a public service.
  showMutatedRequest: false, // A copied curl command has no session, so it needs no CSRF token.
  requestInterceptor(request) {
    request.headers["X-CSRFToken"] = csrf;
    return request;
  },
});
