//! A small HTTP server on loopback, from which tests make stand-ins for registries, identity
//! providers and proxies.

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

#[derive(Clone)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// By their names in lower case.
    headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into()
    }
}

pub enum Reply {
    Whole {
        status: u16,
        headers: String,
        body: Vec<u8>,
    },
    /// Answers a CONNECT, and joins the client to this address.
    Tunnel(String),
    /// Passes the request on to this address.
    Forward(String),
    /// Never answers.
    Stall,
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self::Whole {
            status,
            headers: String::new(),
            body: Vec::new(),
        }
    }

    pub fn ok(body: impl ToString) -> Self {
        Self::Whole {
            status: 200,
            headers: String::new(),
            body: body.to_string().into(),
        }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        if let Self::Whole { headers, .. } = &mut self {
            headers.push_str(&format!("{name}: {value}\r\n"));
        }
        self
    }
}

/// It listens until the tests end.
pub struct StandIn {
    pub address: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl StandIn {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let log = requests.clone();
        let serve = Arc::new(move |stream: TcpStream| {
            let request = read_request(&stream)?;
            log.lock().unwrap().push(request.clone());
            send(answer(&request), &request, stream)
        });
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let serve = serve.clone();
                std::thread::spawn(move || serve(stream));
            }
        });
        Self { address, requests }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(stream: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let mut first = String::new();
    reader.read_line(&mut first)?;
    let mut words = first.split(' ').map(String::from);
    let mut request = Request {
        method: words.next().unwrap_or_default(),
        target: words.next().unwrap_or_default(),
        headers: HashMap::new(),
        body: Vec::new(),
    };
    for line in reader.by_ref().lines() {
        let line = line?;
        let Some((name, value)) = line.split_once(": ") else {
            break;
        };
        let values = request.headers.entry(name.to_lowercase()).or_default();
        *values = if values.is_empty() {
            value.into()
        } else {
            format!("{values}, {value}")
        };
    }
    request.body = vec![0; request.header("content-length").parse().unwrap_or(0)];
    reader.read_exact(&mut request.body)?;
    Ok(request)
}

fn send(reply: Reply, request: &Request, mut client: TcpStream) -> io::Result<()> {
    match reply {
        Reply::Whole {
            status,
            headers,
            body,
        } => {
            let length = body.len();
            write!(
                client,
                "HTTP/1.1 {status} -\r\n{headers}content-length: {length}\r\n"
            )?;
            client.write_all(b"connection: close\r\n\r\n")?;
            client.write_all(&body)
        }
        Reply::Tunnel(address) => {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            join(client, TcpStream::connect(address)?)
        }
        Reply::Forward(address) => {
            let mut server = TcpStream::connect(address)?;
            write!(server, "{} {} HTTP/1.1\r\n", request.method, request.target)?;
            for (name, value) in &request.headers {
                write!(server, "{name}: {value}\r\n")?;
            }
            server.write_all(b"connection: close\r\n\r\n")?;
            server.write_all(&request.body)?;
            io::copy(&mut server, &mut client).map(drop)
        }
        Reply::Stall => io::copy(&mut client, &mut io::sink()).map(drop),
    }
}

fn join(mut client: TcpStream, mut server: TcpStream) -> io::Result<()> {
    let mut from_client = client.try_clone()?;
    let mut to_server = server.try_clone()?;
    std::thread::spawn(move || io::copy(&mut from_client, &mut to_server));
    io::copy(&mut server, &mut client).map(drop)
}
