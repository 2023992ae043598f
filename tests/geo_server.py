"""A request handler and URL paths that imitate NCBI's servers on loopback."""

from http.server import BaseHTTPRequestHandler

from geo_samples import build_dataset_soft, compress_record

DATASET_PATH = "/geo/datasets/GDSnnn/GDS1/soft/GDS1_full.soft.gz"
MATRIX_DIRECTORY = "/geo/series/GSEnnn/GSE1/matrix/"
ANNOTATION_PATH = "/geo/platforms/GPLnnn/GPL1/annot/GPL1.annot.gz"
DATASET_GZIP = compress_record(build_dataset_soft())


class ScriptedHandler(BaseHTTPRequestHandler):
    """A response is a body, a status code, (body, headers), None for a timeout, or a list to send in order."""

    def do_GET(self):
        self.server.requests.append(self.path)
        response = self.server.responses.get(self.path, 404)
        if isinstance(response, list):
            response = response.pop(0)
        if response is None:
            self.rfile.read()
        elif isinstance(response, int):
            self.send_response(response)
            if self.server.retry_after:
                self.send_header("Retry-After", self.server.retry_after)
            self.end_headers()
        else:
            body, headers = (
                response if isinstance(response, tuple) else (response, {"Content-Length": len(response)})
            )
            self.send_response(200)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass
